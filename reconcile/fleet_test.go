package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
)

// pair is a lab whose sandbox box is needed by a second one, app.
type pair struct {
	*lab
	engine  *tiedEngine
	effects []string
	// appMode is the mode that the files give app.
	appMode schema.Mode
}

func inPair(t *testing.T, kind string, phase schema.Phase, mode schema.Mode, test func(*pair, *laptop)) {
	t.Helper()
	inLab(t, phase, mode, func(l *lab, m *laptop) {
		p := &pair{lab: l, appMode: mode}
		app := l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "app"}, Phase: phase})
		p.engine = &tiedEngine{Fake: l.Fake, ties: []tie{{dependent: app.NativeID, needed: l.Get("box").NativeID, kind: kind}}}
		p.engine.effect = func(what string, sb drivers.Sandbox) { p.effects = append(p.effects, what+" "+sb.Name) }
		l.driver = p.engine
		test(p, m)
	})
}

func (p *pair) both() schema.Desired {
	files := p.files()
	files.Sandboxes = append(files.Sandboxes, schema.Sandbox{Key: "app", Address: schema.Address{Target: "lab", Name: "app"}, Mode: p.appMode})
	return files
}

func (p *pair) apply(m *laptop) ending { return m.ended(m.Converge(m.ctx, p.both(), Options{})) }

func (p *pair) resumeApp(m *laptop) ending {
	return m.ended(m.Resume(m.ctx, p.files(), ResumeRequest{Scope: Scope{Names: []string{"lab/app"}}}))
}

func (p *pair) wantEffects(want string) {
	p.t.Helper()
	p.engine.mu.Lock()
	defer p.engine.mu.Unlock()
	if got := strings.Join(p.effects, ", "); got != want {
		p.t.Errorf("the engine did %q, want %q", got, want)
	}
	p.effects = nil
}

func (e ending) says(text string) {
	e.t.Helper()
	if err := e.Err(); err == nil || !strings.Contains(err.Error(), text) {
		e.t.Errorf("its problems are %v, want one that says %q", err, text)
	}
}

func TestAStartNeverBringsUpWhatMustStayDown(t *testing.T) {
	inPair(t, "requires", schema.Suspended, "", func(p *pair, m *laptop) {
		p.laptop().hold("h")
		p.resumeApp(m).want("HELD").says(`would also start box (requires), which is held by h`)
		m.release("h")
		p.resumeApp(m).want("HELD").says("has the Released hold h")
		m.resume()
		m.suspend()
		p.wantEffects("start box, stop box")
		p.entry.Mode = schema.ModeSuspended
		p.resumeApp(m).want("AGAINST_FILES")
		p.wantEffects("")

		p.entry.Mode = ""
		if changes := p.resumeApp(m).want("resume done").Changes; len(changes) == 0 || changes[0].Effect != "also starts box" {
			p.t.Errorf("the changes are %+v, want one that also starts box", changes)
		}
		p.wantEffects("start box, start app")
	})
}

// The stop of box would kill app, and so destroy it.
func TestNothingIsStartedInsideASandboxThatIsToBeStopped(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*pair)
		says    string
	}{
		"held":     {func(p *pair) { p.laptop().hold("h") }, "is held by h"},
		"declared": {func(p *pair) { p.entry.Mode = schema.ModeSuspended }, "declares Suspended"},
	} {
		t.Run(name, func(t *testing.T) {
			inPair(t, "pid", schema.Suspended, "", func(p *pair, m *laptop) {
				test.prepare(p)
				p.Change("box", func(sb *drivers.Sandbox) { sb.Phase = schema.Running })
				p.Change("app", func(sb *drivers.Sandbox) { sb.Transient = "it was created with --rm" })
				p.appMode = schema.ModeRunning
				ended := p.apply(m)
				ended.says("it would be killed by a stop of box (pid)")
				ended.says(test.says)
				p.wantEffects("stop box")
			})
		})
	}
}

func TestAHoldOnWhatIsRequiredOverrulesAWaitingPlan(t *testing.T) {
	inPair(t, "requires", schema.Suspended, "", func(p *pair, m *laptop) {
		p.appMode = schema.ModeRunning
		plan, _ := m.Plan(m.ctx, p.both(), Options{})
		p.laptop().hold("h")
		m.ended(m.Apply(m.ctx, plan)).want("resume refused, HELD")
		p.wantEffects("")
	})
}

func TestAnIndirectStartThatAHoldOvertakesIsUndone(t *testing.T) {
	inPair(t, "requires", schema.Suspended, "", func(p *pair, m *laptop) {
		p.engine.startDelay = time.Second
		resume := meanwhile(func() ending { return p.resumeApp(m) })
		p.laptop().hold("h").want("hold done")
		resume().want("suspend done, resume done")
		p.wantPhase(schema.Suspended)
	})
}

func TestAHoldFindsTheIntentOfAnIndirectStart(t *testing.T) {
	inPair(t, "requires", schema.Suspended, "", func(p *pair, m *laptop) {
		p.engine.startDelay = time.Second / 2
		resume := meanwhile(func() ending { return p.resumeApp(m) })
		if intents := m.status().Intents; len(intents) != 1 || intents[0].Action != schema.ActionResume {
			t.Errorf("its intents are %v", intents)
		}
		m.hold("h")
		if !slices.Contains(p.effects, "stop box") {
			t.Errorf("the hold ended before the start had landed and been undone: %q", p.effects)
		}
		resume()
		if status := m.status(); !status.StopConfirmed || len(status.Intents) > 0 {
			t.Errorf("its status is %+v", status)
		}
	})
}

func TestWhatIsNeededStartsFirstAndStopsLast(t *testing.T) {
	inPair(t, "network", schema.Suspended, schema.ModeRunning, func(p *pair, m *laptop) {
		p.apply(m).want("resume done, resume done")
		p.wantEffects("start box, start app")
		p.entry.Mode, p.appMode = schema.ModeSuspended, schema.ModeSuspended
		if report := p.apply(m).want("suspend done, suspend done"); !strings.HasSuffix(report.Changes[1].Effect, "cuts off app (network)") {
			t.Errorf("the effect is %q", report.Changes[1].Effect)
		}
		p.wantEffects("stop app, stop box")

		p.entry.Mode, p.appMode = schema.ModeRunning, schema.ModeRunning
		p.on(refusing, "Resume")
		p.apply(m).want("resume skipped, resume failed, FAILED, FAILED").says("it needs box, which did not start")
	})
}

func TestACycleOfNeedsDoesNotHang(t *testing.T) {
	inPair(t, "depends_on", schema.Suspended, schema.ModeRunning, func(p *pair, m *laptop) {
		first := p.engine.ties[0]
		p.engine.ties = append(p.engine.ties, tie{dependent: first.needed, needed: first.dependent, kind: first.kind})
		p.apply(m).want("resume done, resume done")
	})
}

func TestAStartWaitsForHealthOrCompletion(t *testing.T) {
	for name, test := range map[string]struct {
		awaits drivers.Milestone
		then   func(*drivers.Sandbox)
		want   string
	}{
		"healthy":   {drivers.MilestoneHealthy, func(sb *drivers.Sandbox) { sb.Health = drivers.HealthPassing }, "resume done"},
		"unhealthy": {drivers.MilestoneHealthy, func(sb *drivers.Sandbox) { sb.Health = drivers.HealthFailing }, "resume failed, FAILED"},
		"completed": {drivers.MilestoneCompleted, func(sb *drivers.Sandbox) { sb.Phase, sb.Completed = schema.Suspended, true }, "resume done"},
		"crashed":   {drivers.MilestoneCompleted, func(sb *drivers.Sandbox) { sb.Phase = schema.Suspended }, "resume failed, FAILED"},
	} {
		t.Run(name, func(t *testing.T) {
			inPair(t, "depends_on", schema.Suspended, "", func(p *pair, m *laptop) {
				p.engine.ties[0].awaits = test.awaits
				p.Change("box", func(sb *drivers.Sandbox) { sb.Phase, sb.Health = schema.Running, drivers.HealthPending })
				resume := meanwhile(func() ending { return p.resumeApp(m) })
				time.Sleep(time.Minute)
				p.wantEffects("")
				p.Change("box", test.then)
				resume().want(test.want)
			})
		})
	}
}

func TestAStopThatWouldRuinAnotherSandboxIsRefusedOrBecomesAFreeze(t *testing.T) {
	for name, prepare := range map[string]func(*pair){
		"transient": func(p *pair) {
			p.Change("app", func(sb *drivers.Sandbox) { sb.Transient = "it was started with --rm" })
		},
		"frozen": func(p *pair) {
			other := p.laptop()
			other.ended(other.Hold(other.ctx, p.files(), HoldRequest{Scope: Scope{Names: []string{"lab/app"}}, Reason: "leak", Freeze: true}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inPair(t, "pid", schema.Running, "", func(p *pair, m *laptop) {
				prepare(p)
				m.suspend().want("UNSAFE_TRANSITION").says("a stop would kill lab/app (pid)")
				m.delete().want("UNSAFE_TRANSITION")
				m.hold("h").want("hold done, suspend done, STOP_NOT_CONFIRMED").says("it is frozen instead")
				m.apply().want("STOP_NOT_CONFIRMED")
				p.wantPhase(schema.Paused)
				p.wantEffects("")
			})
		})
	}
}

type unlinked struct{ *drivertest.Fake }

func (unlinked) Links(ctx context.Context, _ []drivers.Sandbox) ([]drivers.Link, error) {
	return nil, hanging(ctx, nil)
}

func TestUnknownLinksStopEverythingButAHold(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		l.driver = unlinked{l.Fake}
		m.suspend().want("FAILED")
		l.within(3*time.Second, func() { m.hold("h").want("hold done, suspend done") })
		m.release("h")
		m.resume().want("FAILED")
	})
}

func TestAGroupsModePassesOverExemptMembersAndItsHoldsDoNot(t *testing.T) {
	inLab(t, schema.Suspended, schema.ModeRunning, func(l *lab, m *laptop) {
		labels := map[string]string{"project": "shop"}
		l.Change("box", func(sb *drivers.Sandbox) { sb.Labels, sb.Exempt = labels, "it is a one-off" })
		l.entry.Match, l.entry.Address.Name = &schema.Match{Labels: labels}, ""
		m.apply().want("")
		m.resume().want("")
		l.wantPhase(schema.Suspended)
		l.Change("box", func(sb *drivers.Sandbox) { sb.Phase = schema.Running })
		l.declare(schema.Active)
		m.apply().want("hold done, suspend done")
	})
}

func TestAHoldTakesASandboxFromAnOwnerThatYields(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Owner, sb.OwnerYields = "a pool", true })
		m.suspend().want("UNSAFE_TRANSITION")
		l.on(func(_ context.Context, next func() error) error {
			l.Change("box", func(sb *drivers.Sandbox) { sb.Owner = "" })
			return next()
		}, "Mark")
		m.hold("h").want("hold done, suspend done")
		l.wantPhase(schema.Suspended)
	})
}

func TestWatchLeavesAProjectAloneUntilItIsQuiet(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Project = "shop" })
		ctx, stop := context.WithCancel(m.ctx)
		defer stop()
		go m.Watch(ctx, WatchConfig{
			Load: func(context.Context) schema.Desired { return l.files() }, Surveyed: func(string, *Report) {}, Acted: func(*Report) {}, Resync: time.Hour,
		})
		time.Sleep(time.Second)
		l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "0123_db"}, Phase: schema.Suspended, Project: "shop", Interim: true, Exempt: "it is temporary"})
		l.setPhase(schema.Suspended)
		time.Sleep(time.Minute)
		l.Change("0123_db", func(sb *drivers.Sandbox) { sb.Name, sb.Interim, sb.Exempt = "db", false, "" })
		time.Sleep(14 * time.Second)
		l.wantCalls("")
		time.Sleep(2 * time.Second)
		synctest.Wait()
		l.wantCalls("Resume")
	})
}

// setAside holds box, renames it kept, and makes a new box.
func setAside(l *lab, m *laptop) {
	m.hold("h")
	l.Change("box", func(sb *drivers.Sandbox) { sb.Name = "kept" })
	l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Running})
}

func TestNeitherDeleteNorResumeFollowsARename(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		setAside(l, m)
		m.delete().want("update done, delete done, update done")
		m.delete().want("UNSAFE_TRANSITION").says("has been renamed kept")
		m.release("h").want("release done")
		m.resume().want("UNSAFE_TRANSITION")
		if got := l.Get("kept").Phase; got != schema.Suspended {
			t.Errorf("the renamed sandbox is %s", got)
		}
	})
}

func TestReleasingOneOfTwoSandboxesThatShareAHoldLeavesTheOtherHeld(t *testing.T) {
	for _, conditional := range []bool{false, true} {
		inLab(t, schema.Running, "", func(l *lab, m *laptop) {
			l.Conditional = conditional
			setAside(l, m)
			kept := Scope{Names: []string{"lab/kept"}}
			m.ended(m.Release(m.ctx, l.files(), ReleaseRequest{Scope: kept, ID: "h"})).says("the name that box has now")
			if err := errors.Join(m.release("h").Err(), m.resume().Err()); err != nil {
				t.Error(err)
			}
			other := l.laptop()
			other.ended(other.Resume(m.ctx, l.files(), ResumeRequest{Scope: kept})).want("HELD")
			other.ended(other.Release(m.ctx, l.files(), ReleaseRequest{Scope: kept, ID: "h"})).want("release done")
		})
	}
}

func TestStatusSaysThatWhatWasHeldIsGone(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		l.Change("box", func(sb *drivers.Sandbox) { sb.Images = []string{"agent:1"} })
		want := []Gone{{HoldID: "h", NativeID: l.Get("box").NativeID, Image: "agent:1"}}
		m.hold("h")
		for _, change := range []struct {
			do   func()
			want []Gone
		}{
			{func() {}, nil},
			{func() { l.setPhase(schema.Missing) }, want},
			{func() { l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Running}); m.apply() }, want},
		} {
			change.do()
			if got := m.status().Gone; !slices.Equal(got, change.want) {
				t.Errorf("gone: %+v, want %+v", got, change.want)
			}
		}
	})
}

func TestStatusPromisesNoStartThatAHoldForbids(t *testing.T) {
	inLab(t, schema.Suspended, "", func(l *lab, m *laptop) {
		window, _ := schema.ParseWindow("02:00-03:00")
		l.entry.Schedule = &schema.Schedule{TimeZone: time.UTC, Running: []schema.Window{window}}
		for i, step := range []func() ending{m.apply, func() ending { return m.hold("h") }, func() ending { return m.release("h") }} {
			step()
			if next := m.status().NextChange; next.IsZero() == (i == 0) {
				t.Errorf("after step %d the next change is %v", i, next)
			}
		}
	})
}

func TestNoNumberOfRoundsKeepsAHoldFromStopping(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		for i := range 20 {
			l.setPhase(schema.Running)
			m.hold(fmt.Sprint(i)).want("hold done, suspend done")
			m.release(fmt.Sprint(i)).want("release done")
		}
	})
}

type strict struct {
	*drivertest.Fake
	answer *error
}

func (s strict) MayMark(context.Context, drivers.Sandbox, []schema.Record) error { return *s.answer }

func TestAReleaseThatTheBackEndForbidsLeavesOnlyItsRefusal(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		answer := fmt.Errorf("%w: no right to release", drivers.ErrForbidden)
		l.driver = strict{l.Fake, &answer}
		m.hold("h").want("hold done, suspend done")
		m.release("h").want("release refused, FORBIDDEN")
		m.wantHistory("hold done, suspend done, release refused")
		answer = errInjected
		l.declare(schema.Closed)
		m.apply().want("release skipped, resume skipped, FAILED")

		answer, l.entry.Holds = nil, nil
		m.apply().want("")
		if !m.status().Held {
			t.Error("a later run with more rights released it")
		}
	})
}
