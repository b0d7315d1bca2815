package reconcile_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func TestIdleAfterStopsAndNeverStarts(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.after(idleAfter-time.Second, schema.Running)
		p.after(time.Second, schema.Suspended)
		p.after(30*24*time.Hour, schema.Suspended)
		if left := p.notes(); len(left) > 0 {
			p.Errorf("the stop left notes: %v", left)
		}
	})
}

func TestWhatIsStartingOrFrozenIsNotIdle(t *testing.T) {
	for name, edit := range map[string]func(*drivers.Sandbox){
		"Starting":             func(sb *drivers.Sandbox) { sb.Phase = schema.Starting },
		"health still unknown": func(sb *drivers.Sandbox) { sb.Health = drivers.HealthPending },
		"Paused":               func(sb *drivers.Sandbox) { sb.Phase = schema.Paused },
		"no start time":        func(sb *drivers.Sandbox) { sb.StartedAt = time.Time{} },
	} {
		t.Run(name, func(t *testing.T) {
			onPitch(t, func(p *pitch) {
				p.fake.Change("dev", edit)
				p.after(time.Hour, p.fake.Get("dev").Phase)
			})
		})
	}
}

func TestAThawedSandboxIsNotIdleAtOnce(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.force("dev", schema.Paused)
		time.Sleep(time.Hour)
		_, err := p.Resume(p.Context(), p.files(), reconcile.ResumeRequest{Scope: onlyDev})
		p.must(err)
		p.after(idleAfter-time.Second, schema.Running)
		p.after(time.Second, schema.Suspended)
	})
}

func TestALeaseOverridesAScheduleUntilItEnds(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.onlyOnMondays()
		p.after(0, schema.Suspended)
		end := time.Now().Add(3 * time.Hour)
		if s := p.lease(3 * time.Hour); s.Phase != schema.Running || !s.Lease.Until.Equal(end) || !s.SuspendTime.Equal(end) {
			p.Errorf("the lease gave %+v", s)
		}
		plan, err := p.elsewhere().Plan(p.Context(), p.files(), reconcile.Options{})
		if err != nil || len(plan.Due) != 1 || !plan.Due[0].Time.Equal(end) || plan.Due[0].Lease == nil {
			p.Errorf("the plan foresees %+v, %v", plan.Due, err)
		}
		p.force("dev", schema.Suspended)
		p.after(3*time.Hour-time.Second, schema.Running)
		p.after(time.Second, schema.Suspended)

		monday := time.Date(2000, 1, 3, 0, 0, 0, 0, time.UTC)
		if s := p.lease(time.Until(monday) + time.Hour); !s.SuspendTime.Equal(monday.Add(24 * time.Hour)) {
			p.Errorf("a lease that ends in a window has it suspended at %s", s.SuspendTime)
		}
	})
}

func TestALeaseIsRefusedWhereAStartIs(t *testing.T) {
	release := func(p *pitch) {
		_, err := p.Hold(p.Context(), p.files(), reconcile.HoldRequest{Scope: onlyDev, ID: "h1", Reason: "leak"})
		p.must(err)
		_, err = p.Release(p.Context(), p.files(), reconcile.ReleaseRequest{Scope: onlyDev, ID: "h1"})
		p.must(err)
	}
	for name, c := range map[string]struct {
		arrange func(*pitch)
		code    reconcile.Code
		words   string
	}{
		"held":     {func(p *pitch) { p.hold("dev") }, reconcile.CodeHeld, "not leased: held by"},
		"Released": {release, reconcile.CodeHeld, "hold h1 is Released"},
		"held in the files alone": {func(p *pitch) {
			p.entry.Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: "h1", Reason: "leak"}}}
		}, reconcile.CodeHeld, "held by h1"},
		"past maxAge":        {func(p *pitch) { p.entry.MaxAge = time.Second }, reconcile.CodeAgainstFiles, "maxAge"},
		"past shutdownTime":  {func(p *pitch) { p.entry.ShutdownTime = time.Now() }, reconcile.CodeAgainstFiles, "expired"},
		"declared Suspended": {func(p *pitch) { p.entry.IdleAfter, p.entry.Mode = 0, schema.ModeSuspended }, reconcile.CodeAgainstFiles, "declares it Suspended"},
	} {
		t.Run(name, func(t *testing.T) {
			onPitch(t, func(p *pitch) {
				p.lease(time.Hour)
				c.arrange(p)
				time.Sleep(time.Second)
				for _, phase := range []schema.Phase{schema.Running, schema.Suspended} {
					p.force("dev", phase)
					before := p.notes()
					_, err := p.elsewhere().Lease(p.Context(), p.files(), reconcile.LeaseRequest{Scope: onlyDev, For: new(2 * time.Hour)})
					p.refusal(err, c.code, c.words)
					p.expect("dev", phase)
					if !slices.Equal(before, p.notes()) {
						p.Error("a refused lease was stored")
					}
				}
				p.after(0, schema.Suspended) // Nor does the lease that it already had start it.
			})
		})
	}
}

func TestALeaseOfNoSensibleLengthIsRefused(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.entry.IdleAfter = 0
		for words, req := range map[string]reconcile.LeaseRequest{
			"would last 0s":    {For: new(time.Duration(0))},
			"would last -1h":   {For: new(-time.Hour)},
			"would last 7d1s":  {For: new(schema.MaxLease + time.Second)},
			"would last 8d":    {Until: time.Now().Add(8 * 24 * time.Hour)},
			"which has passed": {Until: time.Now()},
			"or its end":       {For: new(time.Hour), Until: time.Now().Add(time.Hour)},
			"end the lease or": {For: new(time.Hour), End: true},
			"has no idleAfter": {},
		} {
			req.Scope = onlyDev
			_, err := p.Lease(p.Context(), p.files(), req)
			p.refusal(err, reconcile.CodeInvalid, words)
		}
	})
}

func TestRenewalsMostlyWriteNothingAndAreNotHistory(t *testing.T) {
	onPitch(t, func(p *pitch) {
		for range 90 {
			if left := time.Until(p.lease(idleAfter).Lease.Until); left < idleAfter || left > idleAfter*11/10 {
				p.Fatalf("%s of the lease is left", left)
			}
			time.Sleep(10 * time.Second)
		}
		if calls, events := p.drain(); calls["EditNotes"] > 11 || len(events) > 0 || len(p.notes()) != 1 {
			p.Errorf("90 renewals made %d writes and %d events, and left %v", calls["EditNotes"], len(events), p.notes())
		}
	})
}

func TestALateRenewalDoesNotShortenALease(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.inject(func(_ context.Context, call drivertest.Call) error {
			if call.Method == "EditNotes" {
				p.inject(nil)
				p.lease(3 * time.Hour)
			}
			return nil
		})
		if left := time.Until(p.lease(time.Minute).Lease.Until); left != 3*time.Hour {
			p.Errorf("%s of the lease is left", left)
		}
		p.after(3*time.Hour-time.Second, schema.Running)
	})
}

func TestALeaseCallsOffAStopThatWasPlanned(t *testing.T) {
	for _, policy := range []string{"idleAfter", "schedule", "deleteAfterSuspended"} {
		t.Run(policy, func(t *testing.T) {
			onPitch(t, func(p *pitch) {
				switch policy {
				case "schedule":
					p.onlyOnMondays()
				case "deleteAfterSuspended":
					p.entry.DeleteAfterSuspended = time.Minute
					p.fake.Change("dev", func(sb *drivers.Sandbox) { sb.Phase, sb.StoppedAt = schema.Suspended, time.Now() })
				}
				time.Sleep(time.Hour)
				ci, saved := p.elsewhere(), &bytes.Buffer{}
				plan, err := ci.Plan(p.Context(), p.files(), reconcile.Options{})
				p.must(errors.Join(err, plan.Save(saved)))
				p.lease(time.Hour)
				if policy == "deleteAfterSuspended" { // Its start alone would spare it.
					p.force("dev", schema.Suspended)
				}
				want := p.fake.Get("dev").Phase
				done, err := ci.Apply(p.Context(), plan)
				if err != nil || len(done.Changes) != 1 || done.Changes[0].Outcome != schema.Skipped {
					p.Errorf("the plan gave %+v, %v", done.Changes, err)
				}
				plan, err = ci.LoadPlan(p.Context(), saved, reconcile.Options{})
				if err != nil || len(plan.Changes) > 0 || len(plan.Problems) != 1 || !strings.Contains(plan.Problems[0].Message, "it is now leased") {
					p.Errorf("the saved plan gave %+v, %v", plan.Report, err)
				}
				p.expect("dev", want)
			})
		})
	}
}

func TestALeaseWaitsForAStopOnAnotherMachineAndUndoesIt(t *testing.T) {
	onPitch(t, func(p *pitch) {
		time.Sleep(time.Hour)
		stopping, applied := make(chan struct{}), make(chan error)
		p.inject(func(_ context.Context, call drivertest.Call) error {
			if call.Method == "Suspend" {
				close(stopping)
				time.Sleep(10 * time.Second) // It shows as Running for its grace period.
			}
			return nil
		})
		go func() {
			_, err := p.elsewhere().Converge(p.Context(), p.files(), reconcile.Options{})
			applied <- err
		}()
		<-stopping
		p.lease(time.Hour)
		p.must(<-applied)
		p.expect("dev", schema.Running)
	})
}

func TestSuspendIsRefusedUntilTheLeaseIsEnded(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.lease(3 * time.Hour)
		_, err := p.Suspend(p.Context(), p.files(), onlyDev)
		p.refusal(err, reconcile.CodeLeased, "lease --end")
		p.after(time.Hour, schema.Running)
		done, err := p.Lease(p.Context(), p.files(), reconcile.LeaseRequest{Scope: onlyDev, End: true})
		if err != nil || done.Sandboxes[0].Lease != nil {
			p.Errorf("ending it gave %+v, %v", done, err)
		}
		p.after(0, schema.Suspended)
	})
}

func TestALeaseThatCannotBeReadCountsAsNone(t *testing.T) {
	for _, text := range []string{"", "{", `{"format":2,"until":"2000-01-02T00:00:00Z"}`, `{"format":1}`, `{"format":1,"until":"2999-01-01T00:00:00Z"}`} {
		onPitch(t, func(p *pitch) {
			p.must(p.fake.EditNotes(p.Context(), p.fake.Get("dev"), []drivers.Note{{ID: "lease-1", Text: text}}, nil))
			if done := p.after(idleAfter, schema.Suspended); len(done.Problems) != 1 || !strings.Contains(done.Problems[0].Message, "counts as none") {
				p.Errorf("%s gave %v", text, done.Problems)
			}
			p.lease(time.Hour)
			p.hold("dev")
			p.after(0, schema.Suspended)
			_, err := p.Lease(p.Context(), p.files(), reconcile.LeaseRequest{Scope: onlyDev, End: true})
			p.must(err)
			if done := p.after(0, schema.Suspended); len(done.Problems) > 0 {
				p.Errorf("after the lease was ended, %s gave %v", text, done.Problems)
			}
		})
	}
}

func TestWithBrokenFilesALeaseIsRenewedButWakesNothing(t *testing.T) {
	onPitch(t, func(p *pitch) {
		broken := p.files()
		broken.Err = errors.New("a typo")
		_, err := p.Lease(p.Context(), broken, reconcile.LeaseRequest{Scope: onlyDev})
		p.must(err)
		broken.Sandboxes[0].IdleAfter = 0
		if done, err := p.Lease(p.Context(), broken, reconcile.LeaseRequest{Scope: onlyDev}); err != nil || done.Sandboxes[0].IdleAfterSeconds == 0 {
			p.Errorf("with its idleAfter hidden, the renewal gave %+v, %v", done, err)
		}
		p.force("dev", schema.Suspended)
		_, err = p.Lease(p.Context(), broken, reconcile.LeaseRequest{Scope: onlyDev})
		p.refusal(err, reconcile.CodeInvalidFiles, "not woken")
		_, err = p.Lease(p.Context(), schema.Desired{Err: broken.Err}, reconcile.LeaseRequest{Scope: onlyDev})
		p.refusal(err, reconcile.CodeInvalidFiles, "the files have errors")
	})
}

func TestWithBrokenFilesALeaseUndoesNoStop(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.entry.MaxAge = time.Minute
		time.Sleep(time.Minute)
		p.inject(func(_ context.Context, call drivertest.Call) error {
			if call.Method == "Suspend" {
				broken := schema.Desired{Err: errors.New("a typo")}
				_, err := p.Lease(p.Context(), broken, reconcile.LeaseRequest{Scope: reconcile.Scope{Names: []string{"docker/dev"}}})
				p.refusal(err, reconcile.CodeInvalidFiles, "not woken")
			}
			return nil
		})
		_, err := p.Converge(p.Context(), p.files(), reconcile.Options{})
		p.must(err)
		p.expect("dev", schema.Suspended)
	})
}

func TestALeaseOfNothingIsNoSuccess(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.entry.Address.Name, p.entry.Match = "", &schema.Match{Labels: map[string]string{"kind": "job"}}
		p.fake.Change("dev", func(sb *drivers.Sandbox) { sb.Labels, sb.Exempt = p.entry.Match.Labels, "it is a job" })
		_, err := p.Lease(p.Context(), p.files(), reconcile.LeaseRequest{Scope: onlyDev})
		p.refusal(err, reconcile.CodeNotFound, "nothing was leased")
	})
}

func TestALeaseOutlastsASlowStart(t *testing.T) {
	onPitch(t, func(p *pitch) {
		p.force("dev", schema.Suspended)
		p.inject(func(_ context.Context, call drivertest.Call) error {
			if call.Method == "Resume" {
				time.Sleep(time.Minute)
				if status, _ := p.Status(p.Context(), p.files(), reconcile.StatusRequest{}); status.Sandboxes[0].Lease == nil {
					p.Error("the lease ran out during the start")
				}
			}
			return nil
		})
		p.lease(5 * time.Second)
	})
}

func TestWatchStopsASandboxAsEachLeaseEnds(t *testing.T) {
	for _, scheduled := range []bool{false, true} {
		onPitch(t, func(p *pitch) {
			if p.entry.IdleAfter = 2 * time.Second; scheduled {
				p.onlyOnMondays()
			}
			p.inject(func(_ context.Context, call drivertest.Call) error {
				if sb := p.fake.Get("dev"); call.Method == "Inspect" && !sb.Stopped() && time.Since(sb.StartedAt) < time.Second {
					time.Sleep(time.Second) // So the watcher sees each wake's intent, and tries to settle it.
				}
				return nil
			})
			p.watch(reconcile.WatchConfig{}, p.files())
			for range 8 { // A back-off would have grown to two minutes by the last.
				time.Sleep(time.Until(p.lease(5*time.Second).Lease.Until) - time.Millisecond)
				p.expect("dev", schema.Running)
				time.Sleep(200 * time.Millisecond)
				p.expect("dev", schema.Suspended)
			}
			p.lease(time.Hour)
			time.Sleep(10 * time.Second)
			_, err := p.elsewhere().Lease(p.Context(), p.files(), reconcile.LeaseRequest{Scope: onlyDev, End: true})
			p.must(err)
			time.Sleep(200 * time.Millisecond)
			p.expect("dev", schema.Suspended)
		})
	}
}
