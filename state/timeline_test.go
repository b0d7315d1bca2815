package state

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/schema"
)

func TestPagesAgreeWithFilteringAndSortingEverything(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	moment := func() time.Time {
		fraction := []int64{0, 1, 5e8, 123e6, 999999999}[random.IntN(5)]
		return time.Unix(1.8e9+random.Int64N(4), fraction).In(time.FixedZone("", 3600*(random.IntN(3)-1)))
	}
	names, ids := []string{"web", "db", `it's "1"`, "12"}, []string{"1", strings.Repeat("é", 20) + "2", strings.Repeat("é", 20) + "3"}
	events := make([]schema.Event, 300)
	for i := range events {
		events[i] = schema.Event{
			Time: moment(), Endpoint: pick("e", "f"), Address: schema.Address{Target: "lab", Name: pick(names...)},
			NativeID: pick("", pick(ids...)), HoldID: pick("", "H", "7"),
		}
	}
	path, released := releasedState(t)
	addEvents(t, released, events[:260])
	s := open(t, path)

	compare := func(stage string, stored []schema.Event) {
		for range 30 {
			q := EventQuery{Narrow: random.IntN(3) > 0, LastSerial: int64(len(stored) - random.IntN(9)), Limit: 1 + random.IntN(60)}
			q.Filter.HoldID = pick("", "", "H", "7")
			if random.IntN(2) == 0 {
				q.Filter.Since, q.Filter.Until = moment(), moment().Add(2*time.Second)
			}
			for range random.IntN(3) {
				q.Names = append(q.Names, Identity{pick("e", "f"), pick(names...)})
			}
			for range []int{0, 1, maxLookups + 1}[random.IntN(3)] {
				q.NativeIDs = append(q.NativeIDs, Identity{"e", pick(ids[1:]...)})
			}
			want := slices.DeleteFunc(slices.Clone(stored), func(e schema.Event) bool {
				chosen := slices.Contains(q.Names, Identity{e.Endpoint, e.Address.Name}) || slices.Contains(q.NativeIDs, Identity{e.Endpoint, e.NativeID})
				return !q.Filter.Admits(e) || q.Narrow && !chosen || e.Serial > q.LastSerial
			})
			slices.SortStableFunc(want, func(a, b schema.Event) int { return a.Time.Compare(b.Time) })

			got := []schema.Event{}
			for {
				page := read(t, s, func(tx *Tx) ([]schema.Event, error) { return tx.Events(q) })
				got = append(got, page...)
				if len(page) != q.Limit {
					break
				}
				q.After = Position{page[len(page)-1].Time, page[len(page)-1].Serial}
			}
			if !slices.EqualFunc(want, got, func(a, b schema.Event) bool { return a.Serial == b.Serial && a.Time.Equal(b.Time) }) {
				t.Fatalf("%s, %+v:\n%s", stage, q, cmp.Diff(want, got))
			}
		}
	}
	compare("before the migration", events[:260])
	put(t, s, active("H"))
	addEvents(t, released, events[260:])
	compare("partly indexed", events)
	must(t, s.IndexHistory(t.Context()))
	compare("indexed", events)
}

// A plan that scans a table, or sorts all that it finds, costs more as the years go by.
func TestQueriesUseTheirIndexes(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "state.db"))
	put(t, s, active("H"))
	check := func(statement string, args []any, want string, unwanted ...string) {
		t.Helper()
		plan := fmt.Sprint(read(t, s, func(tx *Tx) ([]string, error) {
			return query(tx, func(detail *string) []any { return []any{new(int), new(int), new(int), detail} }, "EXPLAIN QUERY PLAN "+statement, args...)
		}))
		if !strings.Contains(plan, want) || slices.ContainsFunc(unwanted, func(step string) bool { return strings.Contains(plan, step) }) {
			t.Errorf("the plan should have %q and none of %q: %s", want, unwanted, plan)
		}
	}
	const byKey = "holds USING PRIMARY KEY (name=? AND hold_id=?)"
	check(selectOpenHolds, nil, byKey)
	check(selectOpenHolds, nil, "INDEX open_holds")
	check(selectHoldsOf, []any{"e", "web", "", "1"}, byKey, "SCAN holds")

	q := EventQuery{Filter: schema.HistoryFilter{HoldID: "H", Until: time.Now()}, Narrow: true}
	statement, args := q.statement(true, nameTerm("web"))
	check(statement, args, "t USING PRIMARY KEY (term=? AND (time,nanos,serial)>(?,?,?)", "SCAN t", "SCAN h", "TEMP B-TREE")
}

func BenchmarkTenThousandHoldsInOneTransaction(b *testing.B) {
	for b.Loop() {
		s, err := Open(b.Context(), filepath.Join(b.TempDir(), "state.db"))
		must(b, err)
		must(b, s.Write(b.Context(), func(tx *Tx) error {
			for i := range 10_000 {
				name, id := fmt.Sprint("box-", i), fmt.Sprintf("%064x", i)
				_, err := tx.HoldsOf("e", name, "", id)
				must(b, err)
				must(b, tx.PutHold(hold("e", name, id, "H", schema.Closed)))
				must(b, tx.PutEvent(&schema.Event{Time: time.Now(), Endpoint: "e", Address: schema.Address{Target: "lab", Name: name}, NativeID: id, HoldID: "H"}))
			}
			return nil
		}))
		must(b, s.Close())
	}
}
