package reconcile

// The files in testdata/format1 are what the first version wrote. Every later version must
// read them whole, so they are never edited or written again: a new format gets a new folder.

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/planfile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

func formatOne(t testing.TB, name string) []byte { return stored(t, "format1/"+name) }

func stored(t testing.TB, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestAStateOfFormatOneIsReadWhole(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, _ *laptop) {
		path := filepath.Join(l.t.TempDir(), "state.db")
		if err := os.WriteFile(path, formatOne(l.t, "state.db"), 0o600); err != nil {
			l.t.Fatal(err)
		}
		m := l.laptopAt(path)
		must := func(value any, err error) any {
			if err != nil {
				l.t.Fatal(err)
			}
			return value
		}
		got := must(journal.Read(m.ctx, m.disk, func(tx *state.Tx) (map[string]any, error) {
			return map[string]any{
				"targets": must(tx.Targets()), "keys": must(tx.Keys("")), "holds": must(tx.Holds()),
				"history": must(tx.History()), "last": must(tx.LastTransitions("fake://")),
			}, nil
		}))
		wantSameJSON(l.t, formatOne(l.t, "state.json"), got)

		// With no files and no marker, it alone finds the sandbox, holds it and ends its intent.
		m.ended(m.Converge(m.ctx, schema.Desired{}, Options{})).want("update done, suspend done")
		l.wantPhase(schema.Paused)
		if s := m.status(); len(s.Holds) != 3 || len(s.Intents) != 0 {
			l.t.Errorf("the status is %+v", s)
		}
	})
}

func wantSameJSON(t *testing.T, text []byte, value any) {
	t.Helper()
	var want, got any
	again, err := json.Marshal(value)
	if err != nil || json.Unmarshal(text, &want) != nil || json.Unmarshal(again, &got) != nil {
		t.Fatalf("not JSON: %v", err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("it was read differently (-written +read):\n%s", diff)
	}
}

// formatOneFleet adds the sandboxes that plan.json was made for, beside box.
func formatOneFleet(l *lab) {
	l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "idle"}, Phase: schema.Running})
	l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "old"}, Phase: schema.Suspended})
	l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "waking"}, Phase: schema.Suspended})
}

func TestASavedPlanOfFormatOneIsReadWholeAndApplied(t *testing.T) {
	text := formatOne(t, "plan.json")
	saved, err := planfile.Read(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	wantSameJSON(t, text, saved)

	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		formatOneFleet(l)
		for _, want := range []string{"hold done, suspend done, close done, resume done, suspend done, delete done", ""} {
			plan, _ := m.LoadPlan(m.ctx, bytes.NewReader(text), Options{}) // Apply reports the plan's problems.
			m.ended(m.Apply(m.ctx, plan)).want(want)
		}
	})
}

func TestASavedPlanWithLifetimesIsReadWholeAndApplied(t *testing.T) {
	text := stored(t, "format2/plan.json")
	saved, err := planfile.Read(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	wantSameJSON(t, text, saved)

	inLab(t, schema.Running, "", func(l *lab, m *laptop) {
		earlier := time.Now().Add(-48 * time.Hour)
		l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "aged"}, Phase: schema.Running, Created: earlier})
		l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "idle"}, Phase: schema.Suspended, StoppedAt: earlier})
		plan, _ := m.LoadPlan(m.ctx, bytes.NewReader(text), Options{}) // Apply reports the plan's problems.
		m.ended(m.Apply(m.ctx, plan)).want("suspend done, delete done")
	})
}

func FuzzSavedPlan(f *testing.F) {
	text := formatOne(f, "plan.json")
	f.Add(text)
	f.Add(stored(f, "format2/plan.json"))
	for _, edit := range [][2]string{
		{`"formatVersion": 1`, `"formatVersion": 3`}, {`"lab/waking"`, `"lab/guarded"`}, {`"address": "lab/idle",`, ``},
		{`"from": "Suspended",`, ``}, {`"action": "resume"`, `"action": "delete"`}, {`"lab/old"`, `"lab/idle"`}, {`20000000000`, `-1`},
	} {
		f.Add(bytes.ReplaceAll(text, []byte(edit[0]), []byte(edit[1])))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		inLab(t, schema.Running, "", func(l *lab, m *laptop) {
			formatOneFleet(l)
			guarded := drivers.Sandbox{Ref: l.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "guarded"}, Phase: schema.Suspended})}
			if err := l.Mark(m.ctx, guarded, []schema.Record{{Name: "guarded", Hold: schema.Hold{ID: "unguessable", CreatedAt: time.Now()}}}); err != nil {
				l.t.Fatal(err)
			}
			l.wantCalls("Mark")

			plan, err := m.LoadPlan(m.ctx, bytes.NewReader(text), Options{})
			l.wantCalls("")
			if _, unreadable := planfile.Read(bytes.NewReader(text)); unreadable != nil && (err == nil || len(plan.Changes) > 0) {
				l.t.Errorf("an unreadable plan gives %v and %v", plan.Changes, err)
			}
			report, _ := m.Apply(m.ctx, plan)
			if l.Get("guarded").Phase != schema.Suspended {
				l.t.Errorf("a held sandbox was started or deleted: %+v", report.Changes)
			}
			for _, done := range report.Changes {
				shown := func(c Change) bool { return c.Name == done.Name && c.Action == done.Action }
				if !done.Enforces && !slices.ContainsFunc(plan.Changes, shown) {
					l.t.Errorf("%+v was not in the plan", done)
				}
			}
		})
	})
}
