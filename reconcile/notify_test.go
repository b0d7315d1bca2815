package reconcile_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// announcing is a back end that refuses each announcement, after passing on its reason.
type announcing struct {
	*drivertest.Fake
	reasons chan string
}

func (a announcing) Announce(_ context.Context, sb drivers.Sandbox, what drivers.Announcement) error {
	a.reasons <- what.Reason + " when " + a.Get(sb.Name).Phase.String()
	return drivers.ErrForbidden
}

// listen gives the yard a Reconciler that notifies, and returns what it and the back end hear.
func (y *yard) listen(announce bool) (notified, announced chan string) {
	notified, announced = make(chan string, 100), make(chan string, 100)
	store, err := state.Open(y.Context(), y.path)
	y.must(err)
	y.Cleanup(func() { y.must(store.Close()) })
	y.Reconciler = reconcile.New(reconcile.Config{
		Store: store, Origin: schema.Origin{Actor: "ana"}, Announce: announce,
		Open:   func(schema.Target) (drivers.Driver, error) { return announcing{y.fake, announced}, nil },
		Notify: func(n reconcile.Notification) { notified <- n.Text },
	})
	return notified, announced
}

// hears checks how the next lines begin, and that no other has come.
func (y *yard) hears(lines chan string, want ...string) {
	y.Helper()
	for _, start := range want {
		select {
		case got := <-lines:
			if !strings.HasPrefix(got, start) {
				y.Fatalf("heard %q, want %q", got, start)
			}
		case <-time.After(time.Minute):
			y.Fatalf("never heard %q", start)
		}
	}
	if len(lines) > 0 {
		y.Fatalf("also heard %q", <-lines)
	}
}

func TestAHoldFromTheFilesIsToldOnceAndAnnouncedAfterItsStop(t *testing.T) {
	t.Parallel()
	for _, announce := range []bool{true, false} {
		y := newYard(t)
		notified, announced := y.listen(announce)
		box := y.add("box", "")
		box.Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: "H1", Reason: "leak"}}}
		for range 2 {
			_, err := y.Converge(t.Context(), declaring(box), reconcile.Options{MaxChanges: new(5)})
			y.must(err)
		}
		y.hears(notified, "Held box under H1, by ana: leak")
		if announce {
			y.hears(announced, "Held when Suspended")
		}
		y.hears(announced)
	}
}

func TestAStopThatKeepsFailingIsToldOnceAndEachViolationAnew(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	notified, _ := y.listen(false)
	box := y.add("box", "")
	box.Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: "H1", Reason: "leak"}}}
	var tries atomic.Int32
	y.inject(func(_ context.Context, call drivertest.Call) error {
		if call.Method == "Suspend" && tries.Add(1) <= 3 {
			return drivers.NoEffect(errors.New("stuck"))
		}
		return nil
	})
	var contained atomic.Bool
	y.watch(reconcile.WatchConfig{Surveyed: func(target string, seen *reconcile.Report) {
		if target != "" && seen != nil && len(seen.Sandboxes) == 1 && seen.Sandboxes[0].StopConfirmed {
			contained.Store(true)
		}
	}}, declaring(box))
	awaitStop := func() {
		rig.Eventually(t, func() error {
			if !contained.Swap(false) || y.fake.Get("box").Phase != schema.Suspended {
				return errors.New("it has not been seen stopped")
			}
			return nil
		})
	}
	awaitStop()
	y.hears(notified, "Held box", "Sandbox box may still be running under H1: stop not confirmed: stuck")
	for range 2 {
		y.force("box", schema.Running)
		y.hears(notified, "Violation on box: another client started it while held by H1")
		awaitStop()
	}
}
