package reconcile

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

var errInjected = errors.New("injected failure")

// interceptor runs in place of a call, as [drivertest.Fake.Intercept] does.
type interceptor func(ctx context.Context, next func() error) error

func refusing(context.Context, func() error) error { return drivers.NoEffect(errInjected) }

func hanging(ctx context.Context, _ func() error) error {
	<-ctx.Done()
	return ctx.Err()
}

func losingReply(_ context.Context, next func() error) error { return errors.Join(next(), errInjected) }

func ignoring(context.Context, func() error) error { return nil }

func taking(delay time.Duration) interceptor {
	return func(_ context.Context, next func() error) error {
		time.Sleep(delay)
		return next()
	}
}

func landingAfter(delay time.Duration) interceptor {
	return func(_ context.Context, next func() error) error {
		time.AfterFunc(delay, func() { _ = next() })
		return errInjected
	}
}

// lab is a back end with one sandbox, box, and the files that declare it.
type lab struct {
	*drivertest.Fake
	t      *testing.T
	driver drivers.Driver
	entry  schema.Sandbox

	mu     sync.Mutex
	faults map[string]interceptor
	calls  []string
}

// inLab runs test on a fake clock. The sandbox starts in the given phase.
func inLab(t *testing.T, phase schema.Phase, mode schema.Mode, test func(*lab, *laptop)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := &lab{Fake: &drivertest.Fake{}, t: t, faults: map[string]interceptor{}}
		l.driver, l.entry = l.Fake, schema.Sandbox{Key: "box", Address: schema.Address{Target: "lab", Name: "box"}, Mode: mode}
		l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: phase})
		l.Intercept = l.intercept
		test(l, l.laptop())
		time.Sleep(time.Minute) // The clock stops when the test returns, so let what is under way end.
	})
}

func changesBackEnd(method string) bool {
	return !slices.Contains([]string{"Observe", "Inspect", "Markers", "Notes", "Watch"}, method)
}

func (l *lab) intercept(ctx context.Context, call drivertest.Call, next func() error) error {
	l.mu.Lock()
	fault := l.faults[call.Method]
	if changesBackEnd(call.Method) {
		l.calls = append(l.calls, call.Method)
	}
	l.mu.Unlock()
	if fault == nil {
		return next()
	}
	return fault(ctx, next)
}

// on intercepts the methods, or with nil leaves them be.
func (l *lab) on(fault interceptor, methods ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, method := range methods {
		l.faults[method] = fault
	}
}

func (l *lab) files() schema.Desired {
	return schema.Desired{Targets: map[string]schema.Target{"lab": {Driver: schema.Docker}}, Sandboxes: []schema.Sandbox{l.entry}}
}

// declare puts the hold h in the files.
func (l *lab) declare(state schema.HoldState) {
	l.entry.Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: "h", State: state, Reason: "leak"}}}
}

func (l *lab) setPhase(phase schema.Phase) {
	l.Change("box", func(sb *drivers.Sandbox) { sb.Phase = phase })
}

// thenShows makes a call succeed and leave the sandbox in the given phase.
func (l *lab) thenShows(phase schema.Phase) interceptor {
	return func(_ context.Context, next func() error) error {
		defer l.setPhase(phase)
		return next()
	}
}

// wantCalls checks the changes that were asked of the back end since the last check.
func (l *lab) wantCalls(want string) {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if got := strings.Join(l.calls, " "); got != want {
		l.t.Errorf("the calls were %q, want %q", got, want)
	}
	l.calls = nil
}

func (l *lab) wantPhase(want schema.Phase) {
	l.t.Helper()
	if got := l.Get("box").Phase; got != want {
		l.t.Errorf("it is %s, want %s", got, want)
	}
}

// laptop is a machine with a state of its own.
type laptop struct {
	*Reconciler
	lab  *lab
	ctx  context.Context
	disk *state.Store
}

func (l *lab) laptop() *laptop { return l.laptopAt(filepath.Join(l.t.TempDir(), "state.db")) }

func (l *lab) laptopAt(path string) *laptop {
	disk, err := state.Open(l.t.Context(), path)
	if err != nil {
		l.t.Fatal(err)
	}
	l.t.Cleanup(func() { _ = disk.Close() })
	open := func(schema.Target) (drivers.Driver, error) { return l.driver, nil }
	return &laptop{New(Config{Store: disk, Open: open, Origin: schema.Origin{Actor: "ops"}}), l, l.t.Context(), disk}
}

// until returns a view of m whose commands are interrupted after the delay.
func (m *laptop) until(delay time.Duration) *laptop {
	ctx, cancel := context.WithCancel(m.ctx)
	time.AfterFunc(delay, cancel)
	return &laptop{m.Reconciler, m.lab, ctx, m.disk}
}

func theBox() Scope { return Scope{Names: []string{"box"}} }

func (m *laptop) apply() ending { return m.ended(m.Converge(m.ctx, m.lab.files(), Options{})) }

func (m *laptop) hold(id string) ending {
	return m.ended(m.Hold(m.ctx, m.lab.files(), HoldRequest{Scope: theBox(), ID: id, Reason: "leak"}))
}

func (m *laptop) freeze() ending {
	return m.ended(m.Hold(m.ctx, m.lab.files(), HoldRequest{Scope: theBox(), Reason: "leak", Freeze: true}))
}

func (m *laptop) release(id string) ending {
	return m.ended(m.Release(m.ctx, m.lab.files(), ReleaseRequest{Scope: theBox(), ID: id}))
}

func (m *laptop) suspend() ending { return m.ended(m.Suspend(m.ctx, m.lab.files(), theBox())) }

func (m *laptop) resume() ending {
	return m.ended(m.Resume(m.ctx, m.lab.files(), ResumeRequest{Scope: theBox()}))
}

func (m *laptop) delete() ending {
	return m.ended(m.Delete(m.ctx, m.lab.files(), DeleteRequest{Name: "box"}))
}

func (m *laptop) status() Status {
	report, _ := m.Status(m.ctx, m.lab.files(), StatusRequest{Scope: theBox()}) // The row says what is wrong.
	return report.Sandboxes[0]
}

// wantHistory checks the state's events, as in "hold done, suspend open".
func (m *laptop) wantHistory(want string) {
	m.lab.t.Helper()
	events, err := journal.Read(m.lab.t.Context(), m.disk, (*state.Tx).History)
	var got []string
	for _, e := range events {
		got = append(got, fmt.Sprint(e.Action, " ", e.Outcome))
	}
	if got := strings.Join(got, ", "); got != want || err != nil {
		m.lab.t.Errorf("the history is %q (%v), want %q", got, err, want)
	}
}

// ending is how a command ended.
type ending struct {
	*Report
	t *testing.T
}

func (m *laptop) ended(report *Report, _ error) ending { return ending{report, m.lab.t} }

// want checks the changes and then the problems, warnings aside, as in "suspend open, FAILED".
func (e ending) want(want string) ending {
	e.t.Helper()
	var got []string
	for _, c := range e.Changes {
		got = append(got, fmt.Sprint(c.Action, " ", c.Outcome))
	}
	for _, p := range e.Problems {
		if p.Severity != Warning {
			got = append(got, string(p.Code))
		}
	}
	if got := strings.Join(got, ", "); got != want {
		e.t.Errorf("it ended with %q, want %q; its problems: %v", got, want, e.Err())
	}
	return e
}

// meanwhile starts a command, lets it run until it waits, and returns a function that waits for it.
func meanwhile(command func() ending) func() ending {
	done := make(chan ending, 1)
	go func() { done <- command() }()
	synctest.Wait()
	return func() ending { return <-done }
}

func (l *lab) within(limit time.Duration, do func()) {
	l.t.Helper()
	began := time.Now()
	if do(); time.Since(began) > limit {
		l.t.Errorf("it took %s on the fake clock, want at most %s", time.Since(began), limit)
	}
}
