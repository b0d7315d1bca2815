package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// TestSimulationOfLifetimes lets days pass over a group with lifetimes. Plans are applied
// long after they were made, by a machine that may have lost its state. The model knows the
// true times, and judges each delete that reaches the back end.
func TestSimulationOfLifetimes(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		const day = 24 * time.Hour
		l := &lives{fake: &drivertest.Fake{Conditional: oneOf(t, false, true)}}
		l.group = schema.Sandbox{
			Key: "all", Address: schema.Address{Target: "docker"}, Match: &schema.Match{Labels: map[string]string{"tier": "dev"}},
			Mode: oneOf[schema.Mode](t, "", "", schema.ModeSuspended, schema.ModeRunning), ShutdownPolicy: oneOf(t, schema.Delete, schema.Retain),
			MaxAge: oneOf(t, 0, 3*day), DeleteAfterSuspended: oneOf(t, day, 0),
		}
		moves := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) lifeMove {
			return lifeMove{
				Kind: oneOf(t, "wait", "wait", "apply", "plan", "apply the plan", "apply the saved plan", "hold", "hold and close", "start", "stop", "recreate", "wipe state"),
				Name: oneOf(t, "a", "b"), Timeless: oneOf(t, false, false, true), Wait: oneOf(t, 2*day, day/2),
			}
		}), 4, 14).Draw(t, "moves")
		var err error
		l.dir, err = os.MkdirTemp(root, "") //nolint:usetesting // One for each scenario, removed as it ends.
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(l.dir)
		rapid.SyncTest(t, func(*rapid.T) { l.play(moves) })
		if l.broken != nil {
			t.Fatal(l.broken)
		}
	})
}

type lifeMove struct {
	Kind, Name string
	Timeless   bool
	Wait       time.Duration
}

// life is the truth about one sandbox. A timeless one's back end tells none of its times.
type life struct {
	created, stopped  time.Time
	timeless, wasHeld bool
}

// lives is the world of one such scenario, and its model.
type lives struct {
	fake  *drivertest.Fake
	group schema.Sandbox
	dir   string
	// machine applies the files, and other places the holds.
	machine, other *Reconciler
	stores         []*state.Store
	plan           *Plan
	saved          bytes.Buffer

	truth map[string]*life // by name
	holds int
	// mu is for broken, since deletes come side by side.
	mu     sync.Mutex
	broken error
}

func (l *lives) play(moves []lifeMove) {
	l.fake.Intercept = func(_ context.Context, call drivertest.Call, next func() error) error {
		switch method := call.Method; method {
		case "Delete":
			l.judgeDelete(call.Name)
		case "Suspend", "Resume":
			defer func() { l.setPhase(call.Name, l.fake.Get(call.Name).Phase) }()
		}
		return next()
	}
	l.machine, l.other = l.newMachine(), l.newMachine()
	l.truth = map[string]*life{"a": {}, "b": {}}
	l.create("a", schema.Running, false)
	l.create("b", schema.Suspended, moves[0].Timeless)
	for _, m := range append(moves, lifeMove{Kind: "apply"}) {
		l.make(m)
	}
	for name, truth := range l.truth {
		overdue := l.tooOld(truth) || l.abandoned(truth) && l.group.Mode != schema.ModeRunning
		l.require(l.fake.Get(name).Phase == schema.Missing || !overdue || truth.wasHeld || truth.timeless, 6, "apply left a sandbox whose time is up")
	}
	for _, store := range l.stores {
		l.broken = errors.Join(l.broken, store.Close())
	}
}

func (l *lives) newMachine() *Reconciler {
	store, err := state.Open(context.Background(), filepath.Join(l.dir, fmt.Sprint(len(l.stores))))
	l.stores, l.broken = append(l.stores, store), errors.Join(l.broken, err)
	return New(Config{Store: store, Open: func(schema.Target) (drivers.Driver, error) { return l.fake, nil }})
}

func (l *lives) create(name string, phase schema.Phase, timeless bool) {
	*l.truth[name] = life{created: time.Now(), timeless: timeless}
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: name}, Labels: l.group.Match.Labels}
	if !timeless {
		sb.Created = time.Now()
	}
	l.fake.Add(sb)
	l.setPhase(name, phase)
}

func (l *lives) setPhase(name string, phase schema.Phase) {
	truth := l.truth[name]
	l.fake.Change(name, func(sb *drivers.Sandbox) {
		if phase != schema.Suspended {
			truth.stopped = time.Time{}
		} else if truth.stopped.IsZero() {
			truth.stopped = time.Now()
		}
		sb.Phase = phase
		if !truth.timeless {
			sb.StoppedAt = truth.stopped
		}
	})
}

// make ignores what commands report, since the model judges what they do.
func (l *lives) make(m lifeMove) {
	ctx, files := context.Background(), schema.Desired{Sandboxes: []schema.Sandbox{l.group}}
	switch m.Kind {
	case "wait":
		time.Sleep(m.Wait)
	case "apply":
		_, _ = l.machine.Converge(ctx, files, Options{})
	case "plan":
		l.plan, _ = l.machine.Plan(ctx, files, Options{})
		l.saved.Reset()
		l.broken = errors.Join(l.broken, l.plan.Save(&l.saved))
	case "apply the plan":
		if l.plan != nil {
			_, _ = l.machine.Apply(ctx, l.plan)
		}
	case "apply the saved plan":
		plan, _ := l.machine.LoadPlan(ctx, bytes.NewReader(l.saved.Bytes()), Options{})
		_, _ = l.machine.Apply(ctx, plan)
	case "hold", "hold and close":
		l.hold(m.Name, m.Kind == "hold and close")
	case "start":
		l.setPhase(m.Name, schema.Running)
	case "stop":
		l.setPhase(m.Name, schema.Suspended)
	case "recreate":
		if !l.truth[m.Name].wasHeld { // A hold would bind the new one only for those who still know of it.
			l.create(m.Name, schema.Running, m.Timeless)
		}
	case "wipe state":
		l.machine = l.newMachine()
	}
}

func (l *lives) hold(name string, thenClose bool) {
	if l.fake.Get(name).Phase == schema.Missing {
		return
	}
	ctx, scope := context.Background(), Scope{Names: []string{"docker/" + name}}
	l.holds++
	id := fmt.Sprint("h", l.holds)
	_, err := l.other.Hold(ctx, schema.Desired{}, HoldRequest{Scope: scope, ID: id, Reason: "leak"})
	l.truth[name].wasHeld, l.broken = true, errors.Join(l.broken, err)
	if thenClose {
		_, _ = l.other.Release(ctx, schema.Desired{}, ReleaseRequest{Scope: scope, ID: id})
		_, _ = l.other.Resume(ctx, schema.Desired{}, ResumeRequest{Scope: scope})
	}
}

func (l *lives) tooOld(truth *life) bool {
	return l.group.MaxAge > 0 && l.group.ShutdownPolicy == schema.Delete && time.Since(truth.created) >= l.group.MaxAge
}

func (l *lives) abandoned(truth *life) bool {
	return l.group.DeleteAfterSuspended > 0 && !truth.stopped.IsZero() && time.Since(truth.stopped) >= l.group.DeleteAfterSuspended
}

func (l *lives) judgeDelete(name string) {
	truth := l.truth[name]
	l.require(!truth.wasHeld, 7, "a lifetime deleted a sandbox that has been held")
	l.require(!truth.timeless, 7, "a lifetime deleted a sandbox whose times are unknown")
	l.require(l.tooOld(truth) || l.abandoned(truth), 7, "a lifetime deleted a sandbox before its time")
}

func (l *lives) require(ok bool, promise int, rule string) {
	if !ok {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.broken = cmp.Or(l.broken, fmt.Errorf("promise %d is broken: %s", promise, rule))
	}
}
