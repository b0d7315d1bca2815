//go:build e2e

package kubernetes_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	details     = "sandhold.github.io/hold-details"
	detailsPath = `.metadata.annotations.sandhold\.github\.io/hold-details`
	held        = "sandhold.github.io/held"
)

// labelled returns what has the held label in the namespace.
func (f *fixture) labelled() string {
	f.Helper()
	return f.Kubectl(f, "get", "sandboxes,sandboxclaims,pods,persistentvolumeclaims", "--selector", held+"=true", "--output", "name")
}

func TestTheHeldLabelFollowsTheMarkerUnderTheGuards(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{ProtectStorage: true})
	f.pool(0)
	before := f.claim("")
	sb := f.hold(before, "INC-1")
	if got := f.labelled(); got != "sandbox.agents.x-k8s.io/research" || !maps.Equal(sb.Labels, before.Labels) {
		t.Errorf("the label is on %q, and the Sandbox's own labels went from %v to %v", got, before.Labels, sb.Labels)
	}
	f.must(f.mark(sb, "INC-2", schema.Active))
	f.must(f.mark(sb, "INC-1", schema.Released))
	f.contains(f.labelled(), "research")
	f.must(f.mark(sb, "INC-2", schema.Released))
	if got := f.labelled(); got != "" {
		t.Errorf("after the release the label is on %q", got)
	}

	f.unbind("rolebinding/releaser", "release-hold", "sandboxes")
	f.must(f.mark(sb, "INC-1", schema.Closed))
	f.must(f.mark(sb, "INC-3", schema.Active))
	f.contains(f.labelled(), "research")
}

func TestTheHeldLabelNeitherReachesNorRestartsThePod(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain)
	const identity = `.metadata['uid','labels']`
	pod := f.field("pod/box", identity)
	// A hold stops the pod, so the label is set by hand, as an older sandhold's release leaves it.
	f.Kubectl(t, "label", "sandbox/box", held+"=true")
	f.patch("sandbox/box", `{"spec": {"shutdownTime": "2099-01-01T00:00:00Z"}}`)
	generation := f.field("sandbox/box", ".metadata.generation")
	f.Kubectl(t, "wait", "sandbox/box", "--for", `jsonpath={.status.conditions[?(@.type=="Ready")].observedGeneration}=`+generation)
	if got := f.field("pod/box", identity); got != pod {
		t.Errorf("the pod went from %s to %s", pod, got)
	}
	f.must(f.mark(sb, "INC-1", schema.Closed))
	if got := f.field("pod/box", identity); got != pod || f.labelled() != "" {
		t.Errorf("the pod went from %s to %s, and the label is on %q", pod, got, f.labelled())
	}
}

func TestDetailsAreBoundedAndGiveWayToAHold(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain)
	var records []schema.Record
	for i := range 100 {
		r := record(sb, fmt.Sprintf("past-%02d", i), schema.Closed)
		r.ClosedAt, r.ReleaseReason = r.CreatedAt.Add(time.Duration(i)*time.Hour), strings.Repeat("x", 200)
		records = append(records, r)
	}
	f.must(f.driver.Mark(f.ctx, sb, records))
	stored, size := f.markers(sb), len(f.field("sandbox/box", detailsPath))
	if size > 17<<10 || stored[99] != records[99] || stored[0].Reason != "" {
		t.Errorf("%d bytes of details keep %+v and %+v", size, stored[0], stored[99])
	}

	// Two patches, since an argument has at most 128 KiB. They leave about 1 KiB.
	for _, key := range []string{"a", "b"} {
		f.Kubectl(t, "annotate", "sandbox/box", key+"="+strings.Repeat("x", (248<<10-size)/2))
	}
	var holds []schema.Record
	for i := range 20 {
		r := record(sb, fmt.Sprintf("INC-%02d", i), schema.Active)
		r.PhaseBefore = schema.Running
		holds = append(holds, r)
	}
	f.must(f.driver.Mark(f.ctx, sb, holds))
	if got := f.markers(sb); len(got) != 120 || got[0] != holds[0] || got[119] != records[99] {
		t.Errorf("of %d holds, the first is %+v and the last %+v", len(got), got[0], got[len(got)-1])
	}
}

func TestDamagedDetailsChangeNoHold(t *testing.T) {
	f := parallel(t)
	sb := f.hold(f.run("box", plain), "INC-1")
	f.Kubectl(t, "annotate", "sandbox/box", "--overwrite", details+"={")
	f.must(f.mark(sb, "INC-2", schema.Active))
	if got := f.markers(sb); len(got) != 2 || got[0] != record(sb, "INC-1", schema.Active) {
		t.Errorf("the holds are %+v", got)
	}
}
