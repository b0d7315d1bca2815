package reconcile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// drill is a transition, and how to get to where it begins.
type drill struct {
	name    string
	from    schema.Phase
	mode    schema.Mode
	prepare func(*lab, *laptop)
	command func(*laptop) ending
	to      schema.Phase
}

func drills() []drill {
	const running, suspended = schema.Running, schema.Suspended
	apply, nothing := (*laptop).apply, func(*lab, *laptop) {}
	stopped := func(_ *lab, m *laptop) { m.suspend() }
	held := func(_ *lab, m *laptop) { m.hold("h") }
	released := func(_ *lab, m *laptop) { m.hold("h"); m.release("h") }
	declared := func(state schema.HoldState, first func(*lab, *laptop)) func(*lab, *laptop) {
		return func(l *lab, m *laptop) { first(l, m); l.declare(state) }
	}
	expired := func(l *lab, _ *laptop) { l.entry.ShutdownTime, l.entry.ShutdownPolicy = time.Now(), schema.Delete }
	extended := func(l *lab, _ *laptop) { l.driver, l.entry.ShutdownTime = expiring{l}, time.Now().Add(time.Hour) }
	return []drill{
		{"suspend", running, schema.ModeSuspended, nothing, apply, suspended},
		{"resume", running, "", stopped, (*laptop).resume, running},
		{"restart after a failure", schema.Failed, schema.ModeRunning, nothing, apply, running},
		{"revival", schema.Expired, "", extended, apply, running},
		{"hold", running, schema.ModeRunning, nothing, func(m *laptop) ending { return m.hold("") }, suspended},
		{"hold in a file", running, schema.ModeRunning, declared(schema.Active, nothing), apply, suspended},
		{"freeze", running, schema.ModeRunning, nothing, (*laptop).freeze, schema.Paused},
		{"release", running, schema.ModeRunning, held, func(m *laptop) ending { return m.release("h") }, suspended},
		{"close", running, schema.ModeRunning, released, (*laptop).resume, running},
		{"close in a file", running, schema.ModeRunning, declared(schema.Closed, held), apply, running},
		{"expiry", running, schema.ModeRunning, expired, apply, schema.Missing},
		{"delete", running, "", held, (*laptop).delete, schema.Missing},
	}
}

// mishap befalls one step of a run: a write to the state, or a call on the driver.
type mishap struct {
	step int
	// after lets the step take effect first. A fatal one also fails every later step.
	after, fatal bool
}

func TestFailedAtAnyStepARerunEndsAsAnUndisturbedRun(t *testing.T) {
	for _, d := range drills() {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			for _, conditional := range []bool{false, true} {
				want, steps := d.rehearse(t, conditional, nil)
				for i, step := range steps {
					for _, m := range []mishap{{i, false, true}, {i, true, true}, {i, false, false}, {i, true, false}} {
						if got, _ := d.rehearse(t, conditional, &m); got != want {
							t.Errorf("conditional %t, %+v at %s of %v:\n got %s\nwant %s", conditional, m, step, steps, got, want)
						}
					}
				}
			}
		})
	}
}

// rehearse runs the drill, twice if there is a mishap, and returns what it leaves and the
// steps of its first run.
func (d drill) rehearse(t *testing.T, conditional bool, m *mishap) (remains string, steps []string) {
	inLab(t, d.from, d.mode, func(l *lab, host *laptop) {
		l.Conditional = conditional
		l.Change("box", func(sb *drivers.Sandbox) { sb.Revival, sb.Disposal = "always", "Delete" })
		d.prepare(l, host)

		ctx, kill := context.WithCancel(host.ctx)
		defer kill()
		s := &saboteur{Store: host.disk, mishap: m, kill: kill}
		victim := &laptop{host.As(host.config.Origin), l, ctx, host.disk}
		victim.store, l.Intercept = s, s.call
		last := d.command(victim)
		if steps, l.Intercept = s.steps, l.intercept; m != nil {
			last = d.command(host)
		}
		if last.Err() != nil {
			l.t.Errorf("conditional %t, %+v of %v: the last run fails: %v", conditional, m, steps, last.Err())
		}
		l.wantPhase(d.to)
		remains = host.remains()
	})
	return remains, steps
}

// remains describes all that lasts, apart from the history and the IDs that were made up.
func (m *laptop) remains() string {
	sb := m.lab.Get("box")
	markers, _ := m.lab.Markers(m.ctx, sb)
	var stored []schema.Record
	var intents []schema.Event
	err := m.disk.Read(m.ctx, func(tx *state.Tx) (err error) {
		if stored, err = journal.Binding(tx, m.lab.Info().Endpoint, sb, nil); err == nil {
			intents, err = tx.Intents(m.lab.Info().Endpoint)
		}
		return err
	})
	states := func(records []schema.Record) []schema.HoldState { return slices.Sorted(maps.Values(statesOf(records))) }
	return fmt.Sprintf("%s, revival %q, disposal %q, settings %v, stored %v, marked %v, intents %v, error %v",
		sb.Phase, sb.Revival, sb.Disposal, sb.Settings, states(stored), states(markers), intents, err)
}

// saboteur numbers a run's steps, and lets the mishap befall one.
type saboteur struct {
	journal.Store
	mishap *mishap
	kill   func()

	mu    sync.Mutex
	steps []string
}

func (s *saboteur) Write(ctx context.Context, do func(*state.Tx) error) error {
	return s.step("Write", func() error { return s.Store.Write(ctx, do) })
}

func (s *saboteur) call(_ context.Context, call drivertest.Call, next func() error) error {
	if call.Method == "Watch" {
		return next()
	}
	return s.step(call.Method, next)
}

func (s *saboteur) step(name string, do func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, m := len(s.steps), s.mishap
	s.steps = append(s.steps, name)
	if m == nil || i < m.step || i > m.step && !m.fatal {
		return do()
	}
	if i == m.step && m.after {
		_ = do()
	}
	if m.fatal {
		s.kill()
	}
	return errInjected
}
