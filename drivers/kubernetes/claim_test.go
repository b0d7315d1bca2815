//go:build e2e

package kubernetes_test

import (
	"context"
	"errors"
	"path"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// member makes a pool of one, and returns its member once that is ready.
func (f *fixture) member() drivers.Sandbox {
	f.Helper()
	f.pool(1)
	f.Kubectl(f, "wait", "sandboxwarmpool/pool", "--for", "jsonpath={.status.readyReplicas}=1", "--timeout", "3m")
	return f.observe().Sandboxes[0]
}

func TestAPoolMemberIsNotSuspendedUntilItIsClaimed(t *testing.T) {
	f := parallel(t)
	member := f.member()
	f.contains(member.Owner, "SandboxWarmPool pool")
	if member.Exempt == "" || !member.OwnerYields {
		t.Errorf("the member is %+v", member)
	}
	f.refuses(f.driver.Suspend(f.ctx, drivers.Sandbox{Ref: drivers.Ref{Name: member.Name}}, 0), "unclaimed")

	sb := f.claim("")
	if sb.Name != f.Namespace+"/claim:research" || sb.Alias != member.Name || sb.NativeID != member.NativeID || sb.Owner+sb.Exempt != "" {
		t.Fatalf("%+v was claimed as %+v", member, sb)
	}
	if got := f.expect(drivers.Ref{Name: sb.Alias}, schema.Running, ""); got.Ref != sb.Ref {
		t.Errorf("its alias finds %+v", got.Ref)
	}
	f.suspend(sb)
}

func TestAHeldPoolMemberLeavesItsPoolAndStops(t *testing.T) {
	for name, hold := range map[string]func(*fixture, drivers.Sandbox){
		"under the guard": func(f *fixture, member drivers.Sandbox) {
			f.guard(drivers.GuardOptions{ProtectStorage: true})
			f.must(f.mark(member, "INC-1", schema.Active))
		},
		"in haste": func(f *fixture, member drivers.Sandbox) {
			f.must(f.driver.Hasten(f.ctx, member, 0))
			f.must(f.mark(member, "INC-1", schema.Active))
		},
		"marked by an older sandhold": func(f *fixture, member drivers.Sandbox) {
			text, err := drivers.EncodeMarker(record(member, "INC-1", schema.Active))
			f.must(err)
			f.Kubectl(f, "annotate", "sandbox", path.Base(member.Name), marker+"="+text)
			f.must(f.driver.Suspend(f.ctx, member, 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			member := f.member()
			hold(f, member)
			if held := f.await(member.Ref, schema.Suspended, schema.Missing); held.Owner+held.Exempt != "" {
				t.Errorf("it is still in its pool: %+v", held)
			}
			if f.claim("").NativeID == member.NativeID {
				t.Error("the next claim got the held member")
			}
			f.Kubectl(t, "delete", "sandboxwarmpool/pool", "--cascade=foreground")
			f.expect(member.Ref, schema.Suspended, "")
		})
	}
}

func TestAHoldOnAClaimBindsItsReplacement(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	first := f.hold(f.claim(""), "INC-1")
	f.Remove(t, "research")
	second := f.await(f.ref("claim:research"), schema.Running)
	if second.NativeID == first.NativeID || f.inspect(first.Ref).Phase != schema.Missing {
		t.Fatalf("%+v was replaced by %+v", first.Ref, second.Ref)
	}
	for _, records := range [][]schema.Record{f.markers(second), f.observe().Markers} {
		if len(records) != 1 || records[0].NativeID != "" || len(ledger.New(records).Binding(second)) != 1 {
			t.Fatalf("the replacement has the records %+v", records)
		}
	}
	f.hold(second, "INC-1")
	if got := f.markers(second); len(got) != 2 || got[1] != record(second, "INC-1", schema.Active) {
		t.Errorf("marked again, it has the records %+v", got)
	}
}

func TestAClaimWithoutASandboxCanBeMarked(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	f.claim("")
	f.patch("sandboxclaim/research", `{"spec": {"lifecycle": {"shutdownTime": "`+past+`"}}}`)
	sb := f.await(f.ref("claim:research"), schema.Missing)
	f.must(f.mark(sb, "INC-1", schema.Active))
	f.must(f.driver.DisarmDisposal(f.ctx, sb))
	if got := f.markers(sb); len(got) != 1 || len(f.observe().Markers) != 1 {
		t.Errorf("the records are %+v", got)
	}
	f.contains(f.field("sandboxclaim/research", ".spec.lifecycle.shutdownTime"), past) // Else it would get a new Sandbox.
	f.refuses(f.mark(drivers.Sandbox{Ref: f.ref("claim:other")}, "INC-1", schema.Active), "no longer exists")
}

func TestAHoldOnOnlyTheClaimMakesAResumeStale(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.suspend(f.claim(""))
	text, err := drivers.EncodeMarker(record(sb, "INC-1", schema.Active))
	f.must(err)
	f.Kubectl(t, "annotate", "sandboxclaim", "research", marker+"="+text)
	if err := f.driver.Resume(f.ctx, sb); !errors.Is(err, drivers.ErrStale) {
		t.Errorf("Resume gives %v", err)
	}
}

func TestDeletingAClaimedSandboxDeletesItsClaim(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.hold(f.claim(""), "INC-1")
	f.must(f.driver.Delete(f.ctx, sb))
	f.must(f.driver.Delete(f.ctx, sb))
	f.awaitEmpty()
}

func (f *fixture) awaitEmpty() {
	f.Helper()
	rig.Eventually(f, func() error {
		if left := f.Kubectl(f, "get", "sandboxclaims,sandboxes,pods,pvc", "--output", "name"); left != "" {
			return errors.New("left: " + strings.ReplaceAll(left, "\n", " "))
		}
		return nil
	})
}

func TestASandboxThatOutlivesItsClaimIsStillFound(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.claim("")
	f.Kubectl(t, "delete", "sandboxclaim", "research", "--cascade=orphan")
	if got := f.expect(sb.Ref, schema.Running, ""); got.Name != sb.Alias {
		t.Errorf("it is now called %s", got.Name)
	}
}

func TestWatchAnnouncesPodsAndClaimsByTheClaimsName(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.claim("")
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	events, done := make(chan drivers.Ref, 1024), make(chan error, 1)
	go func() { done <- f.driver.Watch(ctx, nil, func(ref drivers.Ref) { events <- ref }) }()
	expect := func(want drivers.Ref) {
		for {
			select {
			case got := <-events:
				if got == want {
					return
				} else if got.Name != sb.Name {
					t.Fatalf("Watch announced %+v", got)
				}
			case err := <-done:
				t.Fatalf("Watch ended with %v before announcing %+v", err, want)
			}
		}
	}
	expect(drivers.Ref{})
	f.Kubectl(t, "annotate", "pod", "research", "touched=1")
	expect(sb.Ref)
	f.Kubectl(t, "annotate", "sandboxclaim", "research", "touched=1")
	expect(f.ref("claim:research"))

	f.Down(t)
	if err := <-done; err == nil || ctx.Err() != nil {
		t.Errorf("a broken stream gives %v", err)
	}
}
