package reconcile

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// confinedTo returns a view to which, of a pair, only the named sandbox exists.
func (p *pair) confinedTo(m *laptop, name string) *Reconciler {
	labels := map[string]string{"team": "ours"}
	p.Change(name, func(sb *drivers.Sandbox) { sb.Labels = labels })
	return m.Within(Bounds{Labels: labels})
}

func (e ending) neverSays(words ...string) ending {
	e.t.Helper()
	shown, _ := json.Marshal(e.Report)
	for _, word := range words {
		if strings.Contains(string(shown), word) {
			e.t.Errorf("it shows %q: %s", word, shown)
		}
	}
	return e
}

func named(names ...string) Scope { return Scope{Names: names} }

func TestWithinBoundsNoNeighbourOutsideIsStarted(t *testing.T) {
	for _, kind := range []string{"requires", "pid", "network"} {
		t.Run(kind, func(t *testing.T) {
			inPair(t, kind, schema.Suspended, "", func(p *pair, m *laptop) {
				ours := p.confinedTo(m, "app")
				resume := func() ending {
					return m.ended(ours.Resume(m.ctx, p.files(), ResumeRequest{Scope: named("lab/app")})).neverSays("/box", " box", "INC-1")
				}
				resume().want("UNSAFE_TRANSITION").says("out of bounds")
				m.hold("INC-1")
				resume().want("UNSAFE_TRANSITION").says("out of bounds")
				p.wantEffects("")

				if kind != "network" { // Its hold counts while it runs, too.
					p.Change("box", func(sb *drivers.Sandbox) { sb.Phase = schema.Running })
					resume().want("UNSAFE_TRANSITION")
					p.Change("box", func(sb *drivers.Sandbox) { sb.Phase = schema.Suspended })
				}
				m.release("INC-1")
				m.resume()
				resume().want("resume done")
				p.wantEffects("start box, start app")
			})
		})
	}
}

func TestWithinBoundsNoNeighbourOutsideIsLeased(t *testing.T) {
	inPair(t, "requires", schema.Suspended, "", func(p *pair, m *laptop) {
		ours := p.confinedTo(m, "app")
		lease := func() ending {
			return m.ended(ours.Lease(m.ctx, p.files(), LeaseRequest{Scope: named("lab/app"), For: new(time.Hour)})).neverSays("/box", " box")
		}
		lease().want("UNSAFE_TRANSITION")
		p.wantEffects("")
		m.resume()
		lease().want("resume done")
		if seen, _ := m.Status(m.ctx, p.files(), StatusRequest{Scope: named("box")}); seen.Sandboxes[0].Lease != nil {
			t.Errorf("box has the lease %v", seen.Sandboxes[0].Lease)
		}
	})
}

func TestWithinBoundsOnlyAHoldKillsANeighbourOutside(t *testing.T) {
	inPair(t, "pid", schema.Running, "", func(p *pair, m *laptop) {
		ours := p.confinedTo(m, "box")
		m.ended(ours.Suspend(m.ctx, p.both(), named("box"))).neverSays("app").want("UNSAFE_TRANSITION").says("out of bounds")
		m.ended(ours.Delete(m.ctx, p.both(), DeleteRequest{Name: "box"})).neverSays("app").want("UNSAFE_TRANSITION")
		p.wantEffects("")

		hold := HoldRequest{Scope: named("box"), Reason: "r", DryRun: true}
		m.ended(ours.Hold(m.ctx, p.both(), hold)).neverSays("app", "kills")
		hold.DryRun = false
		m.ended(ours.Hold(m.ctx, p.both(), hold)).neverSays("app", "kills").want("hold done, suspend done")
		p.wantEffects("stop box, kill app")
	})
}

func TestWithinBoundsTheHistoryNamesNoNeighbour(t *testing.T) {
	inPair(t, "requires", schema.Suspended, "", func(p *pair, m *laptop) {
		p.resumeApp(m).want("resume done")
		events, _, err := p.confinedTo(m, "box").History(m.ctx, p.both(), Scope{}, schema.HistoryFilter{})
		if err != nil || len(events) != 1 || events[0].Reason != "its engine starts it along with another sandbox" {
			t.Errorf("got %+v, %v", events, err)
		}
	})
}

// A held sandbox is renamed, and another takes its name. Both are then bound by one hold.
func TestWithinBoundsAReleaseDragsNoNamesakeAlong(t *testing.T) {
	for _, inside := range []string{"box", "renamed"} {
		t.Run(inside, func(t *testing.T) {
			inPair(t, "depends_on", schema.Running, "", func(p *pair, m *laptop) {
				m.hold("h")
				p.Change("box", func(sb *drivers.Sandbox) { sb.Name = "renamed" })
				p.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Suspended})
				outside := map[string]string{"box": "lab/renamed", "renamed": "lab/box"}[inside]

				release := ReleaseRequest{Scope: named("lab/" + inside), ID: "h"}
				m.ended(p.confinedTo(m, inside).Release(m.ctx, p.files(), release)).neverSays(outside).says("stays as it is")
				if seen, _ := m.Status(m.ctx, p.files(), StatusRequest{Scope: named(outside)}); !seen.Sandboxes[0].Held {
					t.Errorf("%s is no longer held", outside)
				}
			})
		})
	}
}

func TestWithinBoundsTheStateIsNotTidied(t *testing.T) {
	inPair(t, "depends_on", schema.Running, "", func(p *pair, m *laptop) {
		m.suspend()
		ours := p.confinedTo(m, "app")
		_, pruned := ours.Prune(m.ctx, ours.now().AddDate(1, 0, 0))
		_, forgotten := ours.Forget(m.ctx, "lab", "")
		if pruned == nil || forgotten == nil {
			t.Errorf("got %v and %v", pruned, forgotten)
		}
	})
}
