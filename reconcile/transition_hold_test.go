package reconcile

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/transition"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

func TestAHoldGoesStateMarkerSettingsStop(t *testing.T) {
	for _, command := range []func(*laptop) ending{(*laptop).apply, func(m *laptop) ending { return m.hold("h") }} {
		inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
			after := func(history string) interceptor {
				return func(_ context.Context, next func() error) error {
					m.wantHistory(history)
					return next()
				}
			}
			l.declare(schema.Active)
			l.Change("box", func(sb *drivers.Sandbox) { sb.Revival, sb.Disposal = "always", "Delete" })
			l.on(after("hold done"), "Mark")
			l.on(after("hold done, suspend open"), "Suspend")
			command(m).want("hold done, update done, suspend done")
			l.wantCalls("Mark DisarmDisposal DisarmRevival Suspend")
		})
	}
}

func TestAFailedMarkerOrSettingDoesNotKeepTheStopFromBeingTried(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Revival = "always" })
		l.on(hanging, "Mark", "DisarmRevival")
		m.hold("h").want("hold done, update failed, suspend done, FAILED, MARKER_NOT_CONFIRMED")
		l.on(nil, "Mark", "DisarmRevival")
		m.apply().want("update done, update done")
	})
}

func TestAStopThatFailsLeavesTheHoldInForce(t *testing.T) {
	for name, test := range map[string]struct {
		fault   interceptor
		outcome string
	}{"refused": {refusing, "failed"}, "hung": {hanging, "open"}, "ignored": {ignoring, "open"}} {
		t.Run(name, func(t *testing.T) {
			inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
				l.on(test.fault, "Suspend")
				l.within(40*time.Second, func() { m.hold("h").want("hold done, suspend " + test.outcome + ", STOP_NOT_CONFIRMED") })
				if s := m.status(); !s.Held || s.StopConfirmed {
					t.Errorf("the status is %+v", s)
				}
				l.on(nil, "Suspend")
				l.laptop().apply().want("suspend done")
			})
		})
	}
}

func TestAStopThatCannotBeSeenIsTriedAndNotConfirmed(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		l.on(refusing, "Observe", "Inspect")
		m.hold("h").want("hold done, suspend open, UNREACHABLE, STOP_NOT_CONFIRMED")
		l.wantPhase(schema.Suspended)
		l.on(nil, "Observe", "Inspect")
		if report := m.apply(); report.Err() != nil || !report.Sandboxes[0].StopConfirmed {
			t.Errorf("the next run reports %+v", report.Report)
		}
		m.wantHistory("hold done, suspend done")
	})
}

func TestAnInterruptedHoldIsRecorded(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		l.on(hanging, "Inspect")
		l.within(time.Second, func() { m.until(time.Second).hold("h") })
		l.on(nil, "Inspect")
		m.apply().want("update done, suspend done")
	})
}

func TestAnInterruptedHoldDoesNotConfirmWhatItSawBeforeItsCommit(t *testing.T) {
	inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
		l.on(hanging, "Mark")
		if s := m.until(time.Second).hold("h").Sandboxes[0]; !s.Held || s.StopConfirmed {
			l.t.Errorf("the status is %+v", s)
		}
	})
}

func TestReleasingStartsNothing(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		m.hold("h").want("hold done, suspend done")
		m.resume().want("HELD")
		m.release("g").want("UNKNOWN_HOLD")
		m.release("h").want("release done")
		m.release("h").want("")
		m.apply().want("")
		l.laptop().apply().want("")
		l.wantCalls("Mark Suspend Mark")
		m.resume().want("close done, resume done")
	})
}

func TestAMarkerKeepsEveryHold(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		l.Conditional = true
		m.hold("g")
		m.hold("h")
		m.release("h")
		if s := l.laptop().status(); !s.Held || len(s.Holds) != 2 {
			l.t.Errorf("another machine sees %+v", s.Holds)
		}
	})
}

func TestAHoldOutlastsARenameARecreationAndItsMarker(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		m.hold("h")
		l.Change("box", func(sb *drivers.Sandbox) { sb.Name, sb.Phase = "renamed", schema.Running })
		l.DropMarkers()
		m.apply().want("update done, suspend done")
		l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Running})
		l.Change("renamed", func(sb *drivers.Sandbox) { sb.Phase = schema.Running })
		l.laptop().apply().want("update done, suspend done, update done, suspend done")
		m.apply().want("")
	})
}

// eachHolder runs test with a hold from the machine that resumes, and from another.
func eachHolder(t *testing.T, test func(l *lab, resumer, holder *laptop)) {
	t.Run("same machine", func(t *testing.T) {
		inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) { test(l, m, m) })
	})
	t.Run("another machine", func(t *testing.T) {
		inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) { test(l, m, l.laptop()) })
	})
}

func TestAHoldPlacedAfterThePlanRefusesItsResume(t *testing.T) {
	eachHolder(t, func(l *lab, m, holder *laptop) {
		plan, _ := m.Plan(m.ctx, l.files(), Options{})
		holder.hold("h").want("hold done")
		m.ended(m.Apply(m.ctx, plan)).want("resume refused, HELD")
		l.wantCalls("Mark")
	})
}

func TestAHoldThatARunComesAcrossKeepsItsActor(t *testing.T) {
	inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
		plan, _ := m.Plan(m.ctx, l.files(), Options{})
		other := l.laptop()
		other.Reconciler = other.As(schema.Origin{Actor: "security"})
		other.hold("h")
		m.ended(m.Apply(m.ctx, plan))
		if events, _ := journal.Read(m.ctx, m.disk, (*state.Tx).History); len(events) != 1 || events[0].Actor != "security" {
			t.Errorf("the history is %+v", events)
		}
	})
}

func TestAStartThatAHoldOvertakesIsUndone(t *testing.T) {
	eachHolder(t, func(l *lab, m, holder *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Revival = "always" })
		l.on(taking(3*time.Second), "Resume")
		apply := meanwhile(m.apply)
		if report := holder.hold("h"); report.Err() != nil {
			l.t.Error(report.Err())
		}
		if holder == m { // It knew of the start, so it has waited to see it undone.
			l.wantCalls("Resume Mark DisarmRevival Suspend")
		}
		apply().want("resume refused, update done, suspend done, HELD")
		if sb := l.Get("box"); sb.Phase != schema.Suspended || sb.Revival != "" {
			l.t.Errorf("it is %s, with the revival %q", sb.Phase, sb.Revival)
		}
	})
}

func TestAnOvertakenStartIsUndoneThoughItsHoldWasReleasedMeanwhile(t *testing.T) {
	for transient, want := range map[string]schema.Phase{"": schema.Suspended, "it was started with --rm": schema.Paused} {
		inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
			l.Change("box", func(sb *drivers.Sandbox) { sb.Transient = transient })
			l.on(taking(3*time.Second), "Resume")
			apply, holder := meanwhile(m.apply), l.laptop()
			holder.hold("h").want("hold done")
			holder.release("h").want("release done")
			apply().want("resume refused, suspend done, HELD")
			l.wantPhase(want)
		})
	}
}

func TestAResumeThatIsWaitingGivesWay(t *testing.T) {
	eachHolder(t, func(l *lab, m, holder *laptop) {
		l.on(l.thenShows(schema.Starting), "Resume")
		apply := meanwhile(m.apply)
		l.within(3*time.Second, func() {
			holder.hold("h").want("hold done, suspend done")
			if report := apply(); report.Changes[0].Outcome != schema.Refused || !report.Sandboxes[0].StopConfirmed {
				l.t.Errorf("the resume reports %+v", report.Report)
			}
		})
		l.wantPhase(schema.Suspended)
	})
}

func TestCompareAndSwapKeepsAnOvertakenStartFromLanding(t *testing.T) {
	inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
		l.Conditional = true
		l.on(taking(time.Second), "Resume")
		apply := meanwhile(m.apply)
		l.laptop().hold("h").want("hold done")
		apply().want("resume refused, HELD")
		l.wantCalls("Resume Mark")
	})
}

func TestWithAResumeOpenAStopTakesASecondLook(t *testing.T) {
	for lands, calls := range map[time.Duration]string{transition.SecondLook / 2: "Resume Mark Suspend", 10 * time.Second: "Resume Mark"} {
		inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
			l.on(landingAfter(lands), "Resume")
			m.apply().want("resume open, FAILED")
			if m.status().StopConfirmed {
				t.Error("a stop is confirmed after one look")
			}
			m.hold("h").want("hold done, suspend done")
			l.wantCalls(calls)

			time.Sleep(time.Minute)
			m.apply()
			l.wantPhase(schema.Suspended)
		})
	}
}

func TestAHoldDoesNotQueueBehindALongStop(t *testing.T) {
	inLab(t, schema.Running, schema.ModeSuspended, func(l *lab, m *laptop) {
		l.on(taking(20*time.Second), "Suspend")
		apply := meanwhile(m.apply)
		l.on(nil, "Suspend")
		hold := meanwhile(func() ending { return m.hold("h") })
		time.Sleep(transition.LockPatience + time.Millisecond)
		l.wantPhase(schema.Suspended)
		l.within(time.Second, func() { hold().want("hold done, suspend done") })
		apply().want("suspend done")
	})
}

func TestAHoldFreezesWhatAStopWouldDestroy(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Transient = "it was started with --rm" })
		m.hold("h").want("hold done, suspend done, STOP_NOT_CONFIRMED")
		m.apply().want("STOP_NOT_CONFIRMED")
		l.wantCalls("Mark Freeze")
	})
}

func TestAPlainHoldStopsWhatAnotherFroze(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		m.freeze().want("hold done, suspend done")
		l.wantPhase(schema.Paused)
		m.hold("h").want("hold done, suspend done")
		l.wantPhase(schema.Suspended)
	})
}

func TestASuspendThatWaitedForApprovalSparesWhatAHoldFrozeMeanwhile(t *testing.T) {
	eachHolder(t, func(l *lab, m, holder *laptop) {
		l.setPhase(schema.Running)
		l.entry.Mode = schema.ModeSuspended
		plan, _ := m.Plan(m.ctx, l.files(), Options{})
		holder.freeze().want("hold done, suspend done")
		m.ended(m.Apply(m.ctx, plan)).want("suspend refused, HELD")
		l.wantCalls("Mark Freeze")
		l.wantPhase(schema.Paused)
	})
}

func TestASuspendSparesWhatAHoldFrozeWhileItsRestartPolicyWasSwitchedOff(t *testing.T) {
	eachHolder(t, func(l *lab, m, holder *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Phase, sb.Revival = schema.Running, "restart policy always" })
		l.entry.Mode = schema.ModeSuspended
		l.on(func(_ context.Context, next func() error) error {
			l.on(nil, "DisarmRevival")
			holder.freeze()
			return next()
		}, "DisarmRevival")
		m.apply().want("suspend refused, HELD")
		l.wantPhase(schema.Paused)
	})
}

func TestAFrozenSandboxIsNotSuspendedIfItsMarkerCannotBeReadAgainBeforeTheStop(t *testing.T) {
	inLab(t, schema.Paused, schema.ModeSuspended, func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Revival = "restart policy always" })
		l.on(func(_ context.Context, next func() error) error {
			l.on(refusing, "Markers")
			return next()
		}, "DisarmRevival")
		m.apply().want("suspend failed, FAILED")
		l.wantPhase(schema.Paused)
	})
}

func TestAFrozenSandboxIsNotSuspendedWhileItsMarkerCannotBeRead(t *testing.T) {
	inLab(t, schema.Running, schema.ModeSuspended, func(l *lab, m *laptop) {
		plan, _ := m.Plan(m.ctx, l.files(), Options{})
		l.laptop().freeze()
		l.on(refusing, "Markers")
		m.ended(m.Apply(m.ctx, plan)).want("suspend failed, FAILED")
		l.wantPhase(schema.Paused)
	})
}

func TestApplyingAPlanLeavesThePlanAsItWas(t *testing.T) {
	inLab(t, schema.Running, schema.ModeSuspended, func(l *lab, m *laptop) {
		plan, _ := m.Plan(m.ctx, l.files(), Options{})
		var before, after strings.Builder
		err := plan.Save(&before)
		l.laptop().hold("h")
		m.ended(m.Apply(m.ctx, plan)).want("suspend done")
		if err = errors.Join(err, plan.Save(&after)); err != nil || before.String() != after.String() {
			l.t.Errorf("the plan was\n%s\nand is now\n%s\n%v", &before, &after, err)
		}
	})
}
