//go:build e2e

package kubernetes_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func (f *fixture) note(sb drivers.Sandbox, id string, remove ...string) error {
	return f.driver.EditNotes(f.ctx, sb, []drivers.Note{{ID: id, Text: "text"}}, remove)
}

func (f *fixture) expectNotes(sb drivers.Sandbox, want ...string) {
	f.Helper()
	notes, err := f.driver.Notes(f.ctx, sb)
	f.must(err)
	for _, read := range [][]drivers.Note{notes, f.observe().Notes} {
		var got []string
		for _, note := range read {
			if note.Name == sb.Name {
				got = append(got, note.ID+"="+note.Text)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			f.Fatalf("%s has the notes %q, want %q", sb.Name, got, want)
		}
	}
}

func TestTheNotesOfAClaimedSandboxTakeOneRequestAndDisturbNothing(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.claim("")
	_, name, _ := strings.Cut(sb.Alias, "/")
	bystander := f.run("bystander", plain)
	podBefore := f.field("pod/"+name, ".metadata.uid") + f.field("pod/"+name, ".metadata.annotations")

	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	heard := make(chan string, 64)
	go f.driver.Watch(ctx, nil, func(ref drivers.Ref) { heard <- ref.Name }) //nolint:errcheck // It ends with ctx.
	<-heard

	counted, requests := f.counted("KUBECONFIG", schema.Target{Namespace: f.Namespace})
	noter := counted.(drivers.Noter)
	f.must(noter.EditNotes(f.ctx, sb, []drivers.Note{{ID: "first", Text: "text"}}, nil))
	_, err := noter.Notes(f.ctx, sb)
	if f.must(err); requests.Load() != 3 {
		t.Errorf("discovery, an edit and a read took %d requests", requests.Load())
	}
	bare := drivers.Sandbox{Ref: sb.Ref}
	f.must(f.note(bare, "second", "first"))
	f.expectNotes(bare, "second=text")

	// The controllers have seen the notes by the time that they have stopped another Sandbox.
	f.suspend(bystander)
	for len(heard) > 0 {
		if <-heard == sb.Name {
			t.Error("a renewal was reported")
		}
	}
	if got := f.field("pod/"+name, ".metadata.uid") + f.field("pod/"+name, ".metadata.annotations"); got != podBefore {
		t.Errorf("the pod went from %s to %s", podBefore, got)
	}
}

func TestANoteNeverLandsOnASandboxThatWasMadeAgain(t *testing.T) {
	f := parallel(t)
	manifest := sandboxManifest("box", stubborn+"  operatingMode: Suspended")
	f.Apply(t, manifest)
	old := f.inspect(f.ref("box"))
	f.Kubectl(t, "delete", "sandbox/box")
	f.refuses(f.note(old, "late"), "no longer exists")
	f.Apply(t, manifest)
	f.refuses(f.note(old, "late"), "no longer exists")
	f.expectNotes(f.inspect(f.ref("box")))
}

func TestNotesPassTheGuardAndADamagedOneLeavesTheHoldAlone(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{})
	f.Apply(t, sandboxManifest("box", stubborn+"  operatingMode: Suspended"))
	sb := f.hold(f.inspect(f.ref("box")), "INC-1")
	f.unbind("rolebinding/releaser", "release-hold", "sandboxes.agents.x-k8s.io")
	f.Kubectl(t, "annotate", "sandbox/box", "note.sandhold.github.io/garbled={\n", "note.sandhold.github.io/No_ID=x")
	f.must(f.note(sb, "good"))
	f.expectNotes(sb, "garbled={\n", "good=text")
	f.must(f.driver.EditNotes(f.ctx, sb, nil, []string{"garbled", "good"}))
	f.expectNotes(sb)
	if got := f.markers(sb); len(got) != 1 || got[0].Fault != "" || f.inspect(sb.Ref).Version != sb.Version {
		t.Errorf("the marker is now %+v", got)
	}
}
