package reconcile_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// inState runs do on the yard's state, as another process would.
func (y *yard) inState(do func(*state.Tx) error) {
	y.Helper()
	store, err := state.Open(y.Context(), y.path)
	y.must(err)
	y.must(store.Write(y.Context(), do))
	y.must(store.Close())
}

func TestPagesOfATimelineShowOneMomentInTheOrderOfTime(t *testing.T) {
	inBubble(t, func(y *yard) {
		desired := declaring(y.add("box", ""))
		ago := func(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute).UTC() }
		stored := func(minutes int, reason string, outcome schema.Outcome) *schema.Event {
			return &schema.Event{Time: ago(minutes), Endpoint: y.fake.Info().Endpoint, Address: desired.Sandboxes[0].Address, Reason: reason, Outcome: outcome}
		}
		intent := stored(1, "e", schema.Open)
		y.inState(func(tx *state.Tx) error {
			for _, e := range []*schema.Event{stored(3, "b", schema.Done), intent, stored(9, "a", schema.Done), stored(3, "c", schema.Done)} {
				y.must(tx.PutEvent(e))
			}
			return nil
		})
		y.must(y.fake.Mark(y.Context(), y.fake.Get("box"), []schema.Record{
			{Name: "box", Hold: schema.Hold{ID: "H1", Reason: "d", CreatedAt: ago(3)}},
			{Name: "box", Hold: schema.Hold{ID: "H0", State: schema.Closed}},
		}))
		timeline, report := y.Timeline(y.Context(), desired, reconcile.Scope{Names: []string{"box"}}, schema.HistoryFilter{})
		y.must(report.Err())
		y.inState(func(tx *state.Tx) error {
			intent.Outcome = schema.Done
			y.must(tx.PutEvent(intent))
			return tx.PutEvent(stored(2, "later", schema.Done))
		})

		for size := 1; size <= 7; size++ {
			var got []string
			pages := 0
			for from := ""; pages == 0 || from != ""; pages++ {
				events, next, err := timeline.Page(y.Context(), from, size)
				y.must(err)
				for _, e := range events {
					got = append(got, e.Reason+e.HoldID+" "+string(e.Outcome))
				}
				from = next
			}
			if want := []string{"a done", "b done", "c done", "dH1 done", "e open", "H0 done"}; !slices.Equal(got, want) || pages != (len(want)+size-1)/size {
				t.Errorf("%d pages of %d have %q", pages, size, got)
			}
		}
		if _, _, err := timeline.Page(y.Context(), "0_0_0_9", 1); err == nil {
			t.Error("a made-up place is taken")
		}
	})
}

func TestCallbacksThatNeverReturnDelayNoHold(t *testing.T) {
	inBubble(t, func(y *yard) {
		y.add("box", "")
		store, err := state.Open(y.Context(), y.path)
		y.must(err)
		defer store.Close()
		r := reconcile.New(reconcile.Config{
			Store: store, Open: func(schema.Target) (drivers.Driver, error) { return y.fake, nil },
			Progress: func(reconcile.Change) { <-y.Context().Done() }, Audit: func(schema.Event) { <-y.Context().Done() },
		})
		done := make(chan *reconcile.Report)
		go func() {
			report, _ := r.Hold(y.Context(), schema.Desired{}, reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"docker/box"}}, Reason: "test"})
			done <- report
		}()
		after(0)
		y.expect("box", schema.Suspended)
		if report := <-done; report.Err() != nil || !strings.Contains(fmt.Sprint(report.Problems), "has not returned") {
			t.Errorf("the problems are %v", report.Problems)
		}
	})
}

func TestAKeyIsForgottenOnceNothingCanNeedIt(t *testing.T) {
	inBubble(t, func(y *yard) {
		all := declaring(y.add("declared", ""), y.add("exists", ""), y.add("gone", ""), y.add("held", ""),
			y.add("held-elsewhere", ""), y.add("closed-elsewhere", ""))
		_, err := y.Converge(y.Context(), all, reconcile.Options{})
		y.must(err)
		y.hold("closed-elsewhere")
		closed, err := y.fake.Markers(y.Context(), y.fake.Get("closed-elsewhere"))
		y.must(err)
		closed[0].State = schema.Closed
		y.must(y.fake.Mark(y.Context(), y.fake.Get("closed-elsewhere"), closed))
		y.hold("held")
		y.markElsewhere("held-elsewhere")
		for _, name := range []string{"declared", "gone", "held", "held-elsewhere", "closed-elsewhere"} {
			y.must(y.fake.Delete(y.Context(), y.fake.Get(name)))
		}
		_, _ = y.Converge(y.Context(), declaring(all.Sandboxes[0]), reconcile.Options{}) // It reports what is missing.
		y.inState(func(tx *state.Tx) error {
			keys, err := tx.Keys("")
			var got []string
			for _, key := range keys {
				got = append(got, key.Key)
			}
			if !slices.Equal(got, []string{"declared", "exists", "held", "held-elsewhere"}) {
				t.Errorf("the keys are %v", got)
			}
			return err
		})
	})
}

func TestEndpointsThatHadOneNameAreReportedApartUntilOneIsForgotten(t *testing.T) {
	inBubble(t, func(y *yard) {
		engines := map[string]*drivertest.Fake{"old": {Endpoint: "old"}, "new": {Endpoint: "new"}}
		y.Reconciler = y.over(func(target schema.Target) drivers.Driver { return engines[target.Host] })
		files := func(host string) schema.Desired {
			return schema.Desired{Targets: map[string]schema.Target{"lab": {Driver: schema.Docker, Host: host}}}
		}
		box := reconcile.Scope{Names: []string{"lab/box"}}
		for _, host := range []string{"old", "new"} {
			engines[host].Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Running})
			_, err := y.Hold(y.Context(), files(host), reconcile.HoldRequest{Scope: box, ID: "H1", Reason: "test"})
			y.must(err)
		}
		var mu sync.Mutex
		watched := map[string]string{}
		y.watch(reconcile.WatchConfig{Surveyed: func(target string, report *reconcile.Report) {
			mu.Lock()
			defer mu.Unlock()
			delete(watched, target)
			if report != nil && len(report.Sandboxes) > 0 {
				watched[target] = report.Sandboxes[0].Endpoint
			}
		}}, schema.Desired{})
		expect := func(want map[string]string) {
			t.Helper()
			after(2 * time.Minute)
			mu.Lock()
			defer mu.Unlock()
			if diff := cmp.Diff(want, watched); diff != "" {
				t.Error(diff)
			}
		}
		expect(map[string]string{"lab": "fake://new", "lab (fake://old)": "fake://old"})

		for _, refused := range [][3]string{{"typo", "", "remembers no target"}, {"lab", "", "has stood for fake://new, fake://old"}, {"lab", "fake://old", "release it first"}} {
			if _, err := y.Forget(y.Context(), refused[0], refused[1]); !strings.Contains(fmt.Sprint(err), refused[2]) {
				t.Errorf("forgetting %q gives %v", refused[:2], err)
			}
		}
		_, err := y.Release(y.Context(), files("old"), reconcile.ReleaseRequest{Scope: box, ID: "H1"})
		y.must(err)
		_, err = y.Forget(y.Context(), "lab", "fake://old")
		y.must(err)
		expect(map[string]string{"lab": "fake://new"})
	})
}
