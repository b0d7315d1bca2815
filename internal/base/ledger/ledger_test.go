package ledger_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

func record(name, nativeID, id string, state schema.HoldState) schema.Record {
	return schema.Record{Name: name, NativeID: nativeID, Hold: schema.Hold{ID: id, State: state}}
}

func sandbox(name, nativeID string) drivers.Sandbox {
	return drivers.Sandbox{Ref: drivers.Ref{Name: name, NativeID: nativeID}}
}

func summary(records []schema.Record) string {
	var holds []string
	for _, r := range records {
		holds = append(holds, fmt.Sprintf("%s/%s %s", r.Name, r.ID, r.State))
	}
	return strings.Join(holds, ", ")
}

func TestWhatAHoldBinds(t *testing.T) {
	holds := ledger.New([]schema.Record{
		record("a", "1", "h", schema.Active),
		record("b", "2", "h", schema.Active),
		record("b", "", "h", schema.Released),
		record("c", "", "g", schema.Active),
	})
	aliased := sandbox("z", "9")
	aliased.Alias = "c"
	for _, test := range []struct {
		rule string
		sb   drivers.Sandbox
		want string
	}{
		{"a release of the same ID elsewhere does not count", sandbox("a", "1"), "a/h Active"},
		{"a copy with no native ID moves the hold", sandbox("b", "2"), "b/h Released"},
		{"recreating does not shed it", sandbox("a", "9"), "a/h Active"},
		{"renaming does not shed it", sandbox("z", "1"), "a/h Active"},
		{"taking the name of a released one does not shed it", sandbox("b", "1"), "a/h Active, b/h Released"},
		{"an alias finds it", aliased, "c/g Active"},
		{"a blank native ID matches nothing", sandbox("z", ""), ""},
	} {
		got := holds.Binding(test.sb)
		if summary(got) != test.want {
			t.Errorf("%s: got %q, want %q", test.rule, summary(got), test.want)
		}
		if slices.ContainsFunc(got, func(r schema.Record) bool { return r.NativeID != test.sb.NativeID }) {
			t.Errorf("%s: %v is not tied to %q", test.rule, got, test.sb.NativeID)
		}
	}
}

func TestTheFurthestStateWinsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states := rapid.SliceOfN(rapid.SampledFrom([]schema.HoldState{schema.Active, schema.Released, schema.Closed}), 1, 6).Draw(t, "states")
		var sources [][]schema.Record
		for _, state := range states {
			sources = append(sources, []schema.Record{record("a", "1", "h", state)}, nil)
		}
		if got := ledger.New(sources...).Binding(sandbox("a", "1")); len(got) != 1 || got[0].State != slices.Max(states) {
			t.Fatalf("got %s", summary(got))
		}
	})
}

func TestOnATieTheLaterSourceWins(t *testing.T) {
	stored, marked := record("a", "1", "h", schema.Active), record("a", "1", "h", schema.Active)
	stored.Reason, stored.Actor, marked.Reason = "stored", "ops", "marked"
	got := ledger.New([]schema.Record{stored}, []schema.Record{marked}).Binding(sandbox("a", "1"))
	if got[0].Reason != "marked" || got[0].Actor != "ops" {
		t.Errorf("got %+v", got)
	}
}

func TestVeto(t *testing.T) {
	active := record("a", "1", "h", schema.Active)
	active.Reason = "leak\u202e"
	veto := func(markers ...schema.Record) string { return ledger.Veto(schema.Docker, sandbox("a", "1"), markers) }

	if got := veto(active); !strings.Contains(got, "sandhold release docker/a --hold-id h") || strings.Contains(got, "\u202e") {
		t.Errorf("an Active hold gives %q", got)
	}
	if got := veto(schema.Record{Name: "a", Fault: "format 2"}, record("a", "1", "h", schema.Closed)); !strings.Contains(got, "counts as held") {
		t.Errorf("an unreadable marker gives %q", got)
	}
	if got := veto(active, record("a", "1", "h", schema.Released), record("b", "2", "h", schema.Active)); got != "" {
		t.Errorf("a Released hold gives %q", got)
	}
}
