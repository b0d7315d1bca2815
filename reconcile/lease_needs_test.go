package reconcile

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
)

// idling returns files in which box falls idle after a minute, and app after an hour.
func (p *pair) idling() schema.Desired {
	files := p.both()
	files.Sandboxes[0].IdleAfter, files.Sandboxes[1].IdleAfter = time.Minute, time.Hour
	return files
}

func (p *pair) leaseApp(m *laptop) ending {
	return m.ended(m.Lease(m.ctx, p.idling(), LeaseRequest{Scope: Scope{Names: []string{"app"}}}))
}

func TestAWakeStartsWhatIsNeededFirstAndKeepsItUp(t *testing.T) {
	for _, kind := range []string{"depends_on", "requires", "network"} {
		inPair(t, kind, schema.Suspended, "", func(p *pair, m *laptop) {
			p.leaseApp(m).want("resume done, resume done")
			p.wantEffects("start box, start app")
			for _, name := range []string{"box", "app"} {
				p.Change(name, func(sb *drivers.Sandbox) { sb.StartedAt = time.Now() })
			}
			time.Sleep(30 * time.Minute)
			p.leaseApp(m).want("")
			time.Sleep(time.Hour)
			m.ended(m.Converge(m.ctx, p.idling(), Options{})).want("")
			p.wantEffects("")
			time.Sleep(6 * time.Minute)
			m.ended(m.Converge(m.ctx, p.idling(), Options{})).want("suspend done, suspend done")
			p.wantEffects("stop app, stop box")
		})
	}
}

func TestAnApplyDuringAWakeStartsNothingBeforeWhatItNeeds(t *testing.T) {
	inPair(t, "depends_on", schema.Suspended, "", func(p *pair, m *laptop) {
		p.Intercept = func(ctx context.Context, call drivertest.Call, next func() error) error {
			if call.Method == "EditNotes" && call.Name == "box" {
				time.Sleep(2 * time.Second)
			}
			return p.intercept(ctx, call, next)
		}
		var waking sync.WaitGroup
		waking.Go(func() { p.leaseApp(m).want("resume done, resume done") })
		time.Sleep(time.Second)
		other := p.laptop()
		other.ended(other.Converge(other.ctx, p.idling(), Options{})).want("")
		waking.Wait()
		p.wantEffects("start box, start app")
	})
}

func TestAWakeNeverBringsUpANeedThatIsHeld(t *testing.T) {
	for _, kind := range []string{"depends_on", "requires"} {
		inPair(t, kind, schema.Suspended, "", func(p *pair, m *laptop) {
			p.laptop().hold("h")
			p.leaseApp(m).want("HELD").says("held by h")
			m.release("h")
			p.leaseApp(m).want("HELD").says("Released")
			p.wantEffects("")

			// Those who are using it go on, as they would have without sandhold.
			p.Change("app", func(sb *drivers.Sandbox) { sb.Phase, sb.StartedAt = schema.Running, time.Now() })
			if done := p.leaseApp(m); done.Err() != nil || len(done.Sandboxes) != 1 || len(done.Problems) != 1 {
				t.Errorf("the lease of the running app gave %+v", done.Report)
			}
			p.wantEffects("")
		})
	}
}

func TestAServerLeasesANeedThatComesBack(t *testing.T) {
	inPair(t, "depends_on", schema.Running, "", func(p *pair, m *laptop) {
		lessor := m.NewLessor(m.ctx, LessorConfig{Load: func(context.Context) schema.Desired { return p.idling() }})
		leased := func() int {
			time.Sleep(2 * time.Second)
			done, err := lessor.Lease(m.ctx, m.Reconciler, LeaseRequest{Scope: Scope{Names: []string{"app"}}})
			if err != nil {
				t.Fatal(err)
			}
			return len(done.Sandboxes)
		}
		other := p.laptop()
		other.hold("h")
		for range 3 {
			if count := leased(); count != 1 {
				t.Errorf("with its need held, %d were leased", count)
			}
		}
		other.release("h")
		other.resume()
		if count := leased(); count != 2 {
			t.Errorf("with its need back, %d were leased", count)
		}
	})
}

func TestAServerLeasesANeedThatIsRedeployed(t *testing.T) {
	inPair(t, "depends_on", schema.Running, "", func(p *pair, m *laptop) {
		p.Change("app", func(sb *drivers.Sandbox) { sb.Project = "shop" })
		p.Change("box", func(sb *drivers.Sandbox) { sb.Phase = schema.Missing })
		lessor := m.NewLessor(m.ctx, LessorConfig{Load: func(context.Context) schema.Desired { return p.idling() }})
		for i := range 6 {
			want := 1
			if i == 5 {
				p.engine.ties[0].needed, want = p.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Running, Project: "shop"}).NativeID, 2
			}
			time.Sleep(time.Millisecond)
			if done, err := lessor.Lease(m.ctx, m.Reconciler, LeaseRequest{Scope: Scope{Names: []string{"app"}}}); err != nil || len(done.Sandboxes) != want {
				t.Errorf("request %d gave %+v, %v", i, done.Sandboxes, err)
			}
		}
	})
}
