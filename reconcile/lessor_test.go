package reconcile_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// lessor returns a way to wake dev through a Lessor, and a way to tell that of an edit.
func (p *pitch) lessor() (wake func() error, reload chan<- struct{}) {
	reloads := make(chan struct{})
	lessor := p.NewLessor(p.Context(), reconcile.LessorConfig{Load: func(context.Context) schema.Desired { return p.files() }, Reload: reloads})
	return func() error {
		ctx, cancel := context.WithTimeout(p.Context(), 30*time.Second)
		defer cancel()
		_, err := lessor.Lease(ctx, p.Reconciler, reconcile.LeaseRequest{Scope: onlyDev, Wake: true})
		return err
	}, reloads
}

// learn wakes dev until the Lessor knows it.
func (p *pitch) learn(wake func() error) {
	for range 3 {
		p.must(wake())
		time.Sleep(time.Millisecond)
	}
	p.drain()
}

func TestManyRequestsCauseOneStart(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.fake.Change("dev", func(sb *drivers.Sandbox) { sb.Phase, sb.Health = schema.Suspended, drivers.HealthPending })
		wake, _ := p.lessor()
		healthyAt := time.Now().Add(10 * time.Second)
		var requests sync.WaitGroup
		for range 200 {
			requests.Go(func() {
				if err := wake(); err != nil || time.Now().Before(healthyAt) {
					p.Errorf("a wake ended at %s with %v", time.Now(), err)
				}
			})
		}
		time.Sleep(time.Until(healthyAt))
		p.fake.Change("dev", func(sb *drivers.Sandbox) { sb.Health = drivers.HealthPassing })
		requests.Wait()
		if calls, _ := p.drain(); calls["Resume"] != 1 || calls["EditNotes"] != 1 {
			p.Errorf("the calls were %v", calls)
		}
	})
}

func TestAWakeGoesOnAfterItsCallerHasGivenUp(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.force("dev", schema.Suspended)
		p.inject(func(_ context.Context, call drivertest.Call) error {
			if call.Method == "Resume" {
				time.Sleep(time.Minute)
			}
			return nil
		})
		wake, _ := p.lessor()
		p.refusal(wake(), reconcile.CodeUnreachable, "still being woken")
		time.Sleep(time.Minute)
		p.expect("dev", schema.Running)
	})
}

func TestRenewalsAreAnsweredFromMemory(t *testing.T) {
	onPitch(t, func(p *pitch) {
		wake, _ := p.lessor()
		p.learn(wake)
		for range 3600 {
			p.must(wake())
			time.Sleep(time.Second)
		}
		// A write each tenth of the lease, and a listing each minute.
		if calls, _ := p.drain(); calls["EditNotes"] > 41 || calls["Observe"] > 61 || calls["Inspect"]+calls["Notes"]+calls["Markers"] > 0 {
			p.Errorf("an hour of renewals made the calls %v", calls)
		}
		p.after(idleAfter-2*time.Second, schema.Running)
	})
}

func TestMemoryGivesWayToEveryKindOfNews(t *testing.T) {
	for name, c := range map[string]struct {
		change func(p *pitch, reload chan<- struct{})
		// want is the code of the next wake's refusal, or empty if that has to store a lease and leave dev running.
		want reconcile.Code
	}{
		"it stops": {change: func(p *pitch, _ chan<- struct{}) { p.force("dev", schema.Suspended) }},
		"its lease is ended": {change: func(p *pitch, _ chan<- struct{}) {
			_, err := p.elsewhere().Lease(p.Context(), p.files(), reconcile.LeaseRequest{Scope: onlyDev, End: true})
			p.must(err)
		}},
		"its lease is lost without a word": {change: func(p *pitch, _ chan<- struct{}) {
			p.must(p.fake.EditNotes(p.Context(), p.fake.Get("dev"), nil, []string{p.notes()[0].ID}))
			time.Sleep(time.Minute)
		}},
		"another machine holds it": {func(p *pitch, _ chan<- struct{}) {
			_, err := p.elsewhere().Hold(p.Context(), p.files(), reconcile.HoldRequest{Scope: onlyDev, Reason: "leak"})
			p.must(err)
		}, reconcile.CodeHeld},
		"a hold reaches only the state": {func(p *pitch, _ chan<- struct{}) {
			p.inject(func(context.Context, drivertest.Call) error { return drivers.NoEffect(errors.New("down")) })
			_, _ = p.Hold(p.Context(), p.files(), reconcile.HoldRequest{Scope: onlyDev, Reason: "leak"})
			p.inject(nil)
			time.Sleep(time.Second)
		}, reconcile.CodeHeld},
		"the files suspend it": {func(p *pitch, reload chan<- struct{}) {
			p.entry.IdleAfter, p.entry.Mode = 0, schema.ModeSuspended
			reload <- struct{}{}
		}, reconcile.CodeAgainstFiles},
		"it expires": {func(*pitch, chan<- struct{}) { time.Sleep(80 * time.Second) }, reconcile.CodeAgainstFiles},
	} {
		t.Run(name, func(t *testing.T) {
			onPitch(t, func(p *pitch) {
				p.entry.MaxAge = 70 * time.Second
				wake, reload := p.lessor()
				p.learn(wake)
				c.change(p, reload)
				time.Sleep(time.Millisecond)
				if c.want != "" {
					p.refusal(wake(), c.want, "not leased")
					return
				}
				p.must(wake())
				p.expect("dev", schema.Running)
				if status, _ := p.Status(p.Context(), p.files(), reconcile.StatusRequest{}); status.Sandboxes[0].Lease == nil {
					p.Error("it has no lease")
				}
			})
		})
	}
}

func TestThoseWhoKeepAskingForAHeldSandboxDoNotKeepItsBackEndBusy(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.hold("dev")
		wake, _ := p.lessor()
		p.drain()
		p.inject(func(context.Context, drivertest.Call) error { time.Sleep(10 * time.Millisecond); return nil })
		var visitors sync.WaitGroup
		for end := time.Now().Add(10 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			visitors.Go(func() { p.refusal(wake(), reconcile.CodeHeld, "held by") })
		}
		visitors.Wait()
		calls, _ := p.drain()
		if made := calls["Observe"] + calls["Inspect"] + calls["Markers"] + calls["Notes"]; made > 250 {
			p.Errorf("in the time of 1,000 calls, %d were made", made)
		}
	})
}
