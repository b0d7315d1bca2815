package reconcile

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func TestASuspendDisarmsAndAResumeRestores(t *testing.T) {
	inLab(t, schema.Running, schema.ModeSuspended, func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Revival = "always" })
		m.apply().want("suspend done")
		m.apply().want("")
		l.wantCalls("DisarmRevival Suspend")

		l.entry.Mode = schema.ModeRunning
		m.apply().want("resume done")
		l.wantCalls("Resume")
		m.wantHistory("suspend done, resume done")
		if got := l.Get("box").Revival; got != "always" {
			t.Errorf("its revival is %q", got)
		}
	})
}

func TestASettledApplyOnlyLists(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		l.declare(schema.Active)
		m.apply()
		counter := &saboteur{Store: m.disk}
		m.store, l.Intercept = counter, counter.call
		m.apply().want("")
		if !slices.Equal(counter.steps, []string{"Observe"}) {
			l.t.Errorf("its steps were %v", counter.steps)
		}
	})
}

// eachTransition runs test for a suspend, a resume and a delete, by the driver's method for it.
func eachTransition(t *testing.T, test func(l *lab, m *laptop, method, action string, command func(*laptop) ending)) {
	for _, c := range []struct {
		method, action string
		from           schema.Phase
		command        func(*laptop) ending
	}{
		{"Suspend", "suspend", schema.Running, (*laptop).suspend},
		{"Resume", "resume", schema.Suspended, (*laptop).resume},
		{"Delete", "delete", schema.Running, (*laptop).delete},
	} {
		t.Run(c.action, func(t *testing.T) {
			inLab(t, c.from, "", func(l *lab, m *laptop) { test(l, m, c.method, c.action, c.command) })
		})
	}
}

func TestALostReplyIsSettledByLookingAgain(t *testing.T) {
	eachTransition(t, func(l *lab, m *laptop, method, action string, command func(*laptop) ending) {
		l.on(losingReply, method)
		command(m).want(action + " done")
		l.wantCalls(method)
		m.wantHistory(action + " done")
	})
}

func TestARefusedCallEndsItsIntent(t *testing.T) {
	eachTransition(t, func(l *lab, m *laptop, method, action string, command func(*laptop) ending) {
		l.on(refusing, method)
		command(m).want(action + " failed, FAILED")
		m.wantHistory(action + " failed")
	})
}

func TestAHungCallLeavesItsIntentForTheNextRun(t *testing.T) {
	eachTransition(t, func(l *lab, m *laptop, method, action string, command func(*laptop) ending) {
		l.on(hanging, method)
		l.within(5*time.Minute, func() { command(m).want(action + " open, FAILED") })
		if intents := m.status().Intents; len(intents) != 1 {
			l.t.Errorf("status shows the intents %v", intents)
		}
		l.on(nil, method)
		command(m).want(action + " done")
		m.wantHistory(action + " done")
	})
}

func TestAnInterruptEndsARunAtOnceAndNothingIsReplayed(t *testing.T) {
	eachTransition(t, func(l *lab, m *laptop, method, action string, command func(*laptop) ending) {
		l.on(hanging, method)
		l.within(time.Second, func() { command(m.until(time.Second)).want(action + " open, FAILED") })
		m.wantHistory(action + " open")

		l.on(nil, method)
		m.apply().want("")
		l.wantCalls(method)
		m.wantHistory(action + " abandoned")
	})
}

func TestACallThatLandsLateIsSettledByALaterRun(t *testing.T) {
	eachTransition(t, func(l *lab, m *laptop, method, action string, command func(*laptop) ending) {
		l.on(landingAfter(time.Second), method)
		command(m).want(action + " open, FAILED")
		time.Sleep(time.Minute)
		m.apply().want("")
		m.wantHistory(action + " done")
	})
}

func TestAfterAnInterruptNothingNewBegins(t *testing.T) {
	inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
		plan, _ := m.Plan(m.ctx, l.files(), Options{})
		late := m.until(0)
		time.Sleep(time.Second)
		m.ended(m.Apply(late.ctx, plan)).want("resume skipped, FAILED")
		l.wantCalls("")
	})
}

func TestAStopIsDoneOnlyOnceItIsSeen(t *testing.T) {
	inLab(t, schema.Running, schema.ModeSuspended, func(l *lab, m *laptop) {
		l.on(l.thenShows(schema.Stopping), "Suspend")
		l.within(40*time.Second, func() { m.apply().want("suspend open, FAILED") })
		time.AfterFunc(3*time.Second, func() { l.setPhase(schema.Suspended) })
		l.within(3*time.Second, func() { m.apply().want("suspend done") })
		m.wantHistory("suspend done")
	})
}

func TestAResumeWaitsForAStopToEnd(t *testing.T) {
	inLab(t, schema.Stopping, schema.ModeRunning, func(l *lab, m *laptop) {
		apply := meanwhile(m.apply)
		time.Sleep(5 * time.Second)
		l.wantCalls("")
		l.setPhase(schema.Suspended)
		apply().want("resume done")
	})
}

func TestAFailedSandboxIsSuspendedAndThenResumed(t *testing.T) {
	inLab(t, schema.Failed, schema.ModeRunning, func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Idle = true })
		l.on(l.thenShows(schema.Failed), "Resume")
		m.apply().want("suspend done, resume failed, FAILED")
		l.wantCalls("Suspend Resume")
	})
}

func TestAPlanActsOnlyOnTheSandboxThatItSaw(t *testing.T) {
	for action, policy := range map[string]schema.ShutdownPolicy{"resume": "", "delete": schema.Delete} {
		inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
			if policy != "" {
				l.entry.ShutdownTime, l.entry.ShutdownPolicy = time.Now(), policy
			}
			plan, _ := m.Plan(m.ctx, l.files(), Options{})
			l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Suspended})
			m.ended(m.Apply(m.ctx, plan)).want(action + " refused, STALE_PLAN")
			l.wantCalls("")
		})
	}
}

func TestExpiryLooksAtTheMarkerJustBeforeItDeletes(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		l.entry.ShutdownTime, l.entry.ShutdownPolicy = time.Now(), schema.Delete
		l.on(taking(time.Second), "Suspend")
		apply := meanwhile(m.apply)
		l.on(nil, "Suspend")
		l.laptop().hold("h").want("hold done, suspend done")
		apply().want("delete refused, HELD")
		l.wantPhase(schema.Suspended)
	})
}

// expiring is a back end with a shutdown time of its own, which it keeps as the settings.
type expiring struct{ *lab }

func (expiring) Diff(sb drivers.Sandbox, want schema.Sandbox) drivers.Difference {
	if sb.Settings == any(want.ShutdownTime) {
		return drivers.Difference{}
	}
	return drivers.Difference{Summary: "shutdownTime", Revives: sb.Phase == schema.Expired && !want.Expired(time.Now())}
}

func (e expiring) Configure(ctx context.Context, sb drivers.Sandbox, want schema.Sandbox) error {
	return e.Do(ctx, "Configure", sb.Ref, func(sb *drivers.Sandbox) error {
		if e.Diff(*sb, want).Revives {
			sb.Phase = schema.Suspended
		}
		sb.Settings = want.ShutdownTime
		return nil
	})
}

func TestALaterShutdownTimeRevivesUnlessAHoldCameFirst(t *testing.T) {
	inLab(t, schema.Expired, "", func(l *lab, m *laptop) {
		l.driver, l.entry.ShutdownTime = expiring{l}, time.Now().Add(time.Hour)
		m.apply().want("update done, resume done")

		l.setPhase(schema.Expired)
		l.entry.ShutdownTime = time.Now().Add(2 * time.Hour)
		plan, _ := m.Plan(m.ctx, l.files(), Options{})
		l.laptop().hold("h").want("hold done")
		m.ended(m.Apply(m.ctx, plan)).want("update done, resume refused, HELD")
		l.wantPhase(schema.Suspended)
	})
}

func TestAHeldSandboxIsConfirmedOnlyOnceItsNewSettingsAreAcknowledged(t *testing.T) {
	for delay, want := range map[time.Duration]string{time.Second: "update done", 2 * time.Minute: "update done, suspend open, STOP_NOT_CONFIRMED"} {
		inLab(t, schema.Suspended, "", func(l *lab, m *laptop) {
			m.hold("h").want("hold done")
			l.driver, l.entry.ShutdownTime = expiring{l}, time.Now().Add(time.Hour)
			l.on(l.thenShows(schema.Stopping), "Configure", "Suspend")
			time.AfterFunc(delay, func() { l.setPhase(schema.Suspended) })
			l.laptop().apply().want(want)
		})
	}
}
