package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func noon() time.Time { return time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC) }

// surveyed is a sandbox that the files name, in the given phase.
func surveyed(phase schema.Phase, edits ...func(*Facts)) *Facts {
	s := &Facts{
		Address:  schema.Address{Target: "lab", Name: "box"},
		Declared: schema.Sandbox{Key: "box"},
		Seen:     drivers.Sandbox{Ref: drivers.Ref{Name: "box", NativeID: "1"}, Phase: phase, Survives: "keeps files"},
		Backend:  Traits{Freezes: true},
		Selected: true,
	}
	for _, edit := range edits {
		edit(s)
	}
	return s
}

func inMode(mode schema.Mode) func(*Facts) { return func(s *Facts) { s.Declared.Mode = mode } }

func expiredUnder(policy schema.ShutdownPolicy) func(*Facts) {
	return func(s *Facts) { s.Declared.ShutdownTime, s.Declared.ShutdownPolicy = noon(), policy }
}

// recorded puts a hold in the state and in the marker.
func recorded(id string, state schema.HoldState) func(*Facts) {
	return func(s *Facts) {
		r := schema.Record{Name: "box", NativeID: "1", Hold: schema.Hold{ID: id, State: state}}
		s.Holds, s.Stored, s.Marked = append(s.Holds, r), append(s.Stored, r), append(s.Marked, r)
	}
}

func filed(id string, state schema.HoldState) func(*Facts) {
	return func(s *Facts) {
		s.Declared.Holds = append(s.Declared.Holds, schema.DeclaredHold{Hold: schema.Hold{ID: id, State: state}})
	}
}

func intending(action schema.Action) func(*Facts) {
	return func(s *Facts) { s.Intents = append(s.Intents, schema.Event{Action: action, Outcome: schema.Open}) }
}

// planned lists the rows that an apply would show for s, and then the codes of its problems.
func planned(s *Facts) string {
	d := FromFiles(s, Request{Now: noon()}, Files{})
	var words []string
	for _, step := range d.Steps {
		if step.Verb == Freeze {
			words = append(words, "freeze")
		} else {
			words = append(words, string(step.Action))
		}
	}
	for _, finding := range d.Problems {
		words = append(words, string(finding.Code))
	}
	return strings.Join(words, " ")
}

func TestEveryPhaseAgainstEveryWish(t *testing.T) {
	// A suspend or a resume waits for a phase that is on its way before it asks for anything.
	type row struct {
		phase                  schema.Phase
		idle                   bool
		running, stopped, gone string
		confirmed              bool
	}
	table := []row{
		{schema.Running, false, "", "suspend", "delete", false},
		{schema.Starting, false, "", "suspend", "delete", false},
		{schema.Stopping, false, "resume", "suspend", "delete", false},
		{schema.Paused, false, "resume", "suspend", "delete", false},
		{schema.Suspended, false, "resume", "", "delete", true},
		{schema.Expired, false, "NOTICE", "", "delete", true},
		{schema.Failed, false, "suspend resume", "suspend", "delete", false},
		{schema.Failed, true, "suspend resume", "", "delete", true},
		{schema.Deleting, false, "FAILED", "suspend", "delete", false},
		{schema.Deleting, true, "FAILED", "", "delete", true},
		{schema.Missing, false, "NOT_FOUND", "NOTICE", "", true},
		{schema.Unknown, false, "UNREACHABLE", "suspend", "suspend", false},
	}
	for phase := schema.Unknown; phase <= schema.Missing; phase++ {
		if !slices.ContainsFunc(table, func(r row) bool { return r.phase == phase }) {
			t.Errorf("the table has no row for %s", phase)
		}
	}

	running, suspended := inMode(schema.ModeRunning), inMode(schema.ModeSuspended)
	active, released, closed := recorded("h", schema.Active), recorded("h", schema.Released), recorded("h", schema.Closed)
	retain, remove := expiredUnder(schema.Retain), expiredUnder(schema.Delete)
	for _, r := range table {
		check := func(wish, want string, edits ...func(*Facts)) {
			s := surveyed(r.phase, edits...)
			s.Seen.Idle = r.idle
			if got := planned(s); got != want {
				t.Errorf("%s (idle: %t), %s: planned %q, want %q", r.phase, r.idle, wish, got, want)
			}
			if s.StopConfirmed() != r.confirmed {
				t.Errorf("%s (idle: %t), %s: stop confirmed is not %t", r.phase, r.idle, wish, r.confirmed)
			}
		}
		alone, kept := "", strings.TrimSpace(r.stopped+" NOTICE")
		if r.phase == schema.Missing {
			alone, kept = "NOTICE", "NOTICE"
		}
		check("no mode", alone)
		check("Running", r.running, running)
		check("Suspended", r.stopped, suspended)
		check("held", r.stopped, running, active)
		check("released", "", running, released)
		check("released and Suspended", r.stopped, suspended, released)
		check("closed", r.running, running, closed)
		check("expired", r.stopped, running, retain)
		check("expired under Delete", r.gone, running, remove)
		check("held and expired under Delete", r.stopped, running, active, remove)
		check("released and expired under Delete", kept, running, released, remove)
		check("closed and expired under Delete", kept, running, closed, remove)
	}
}

func TestAHoldOnlyMovesForward(t *testing.T) {
	// The sandbox is Suspended and its mode is Running. Columns are what the file declares.
	for _, row := range []struct {
		name string
		has  func(*Facts)
		want [3]string
	}{
		{"unknown", func(*Facts) {}, [...]string{"hold", "release", "close resume"}},
		{"Active", recorded("h", schema.Active), [...]string{"", "release", "release resume"}},
		{"Released", recorded("h", schema.Released), [...]string{"SPENT_HOLD_ID", "", "close resume"}},
		{"Closed", recorded("h", schema.Closed), [...]string{"SPENT_HOLD_ID", "resume", "resume"}},
		{"unknown beside an Active one", recorded("g", schema.Active), [...]string{"hold", "release NOTICE", "close NOTICE"}},
	} {
		for declared, want := range row.want {
			state := schema.HoldState(declared)
			if got := planned(surveyed(schema.Suspended, inMode(schema.ModeRunning), row.has, filed("h", state))); got != want {
				t.Errorf("%s, declared %s: planned %q, want %q", row.name, state, got, want)
			}
		}
	}
}

func TestPlannerRules(t *testing.T) {
	running, suspended, held := inMode(schema.ModeRunning), inMode(schema.ModeSuspended), recorded("h", schema.Active)
	transient := func(s *Facts) { s.Seen.Transient = "it was started with --rm" }
	owned := func(s *Facts) { s.Seen.Owner = "Docker Swarm" }
	armed := func(s *Facts) { s.Seen.Revival = "restart policy always" }
	unchosen := func(s *Facts) { s.Selected = false }
	unmarked := func(s *Facts) { s.Marked = nil }
	unreadable := func(s *Facts) { s.Holds = []schema.Record{{Name: "box", Fault: "format 2"}} }
	revived := func(s *Facts) {
		s.Backend.Diff = func(drivers.Sandbox, schema.Sandbox) drivers.Difference {
			return drivers.Difference{Summary: "shutdownTime", Revives: true}
		}
	}
	full := func(s *Facts) {
		for i := range 40 {
			recorded(fmt.Sprint(i), schema.Released)(s)
		}
	}
	for _, test := range []struct {
		rule    string
		subject *Facts
		want    string
	}{
		{"a spent ID stops nothing", surveyed(schema.Running, suspended, recorded("h", schema.Closed), filed("h", schema.Active)), "SPENT_HOLD_ID"},
		{"a spent ID leaves other holds in force", surveyed(schema.Running, held, recorded("g", schema.Closed), filed("g", schema.Active)), "suspend SPENT_HOLD_ID"},
		{"closing one hold leaves another", surveyed(schema.Suspended, running, held, recorded("g", schema.Released), filed("g", schema.Closed)), "close"},
		{"an unreadable marker counts as held", surveyed(schema.Running, running, unreadable), "suspend NOTICE"},
		{"a lost marker is written again", surveyed(schema.Suspended, running, held, unmarked), "update"},
		{"the order is record, settings, stop", surveyed(schema.Running, armed, filed("h", schema.Active)), "hold update suspend"},
		{"a stopped sandbox is disarmed under a hold", surveyed(schema.Suspended, armed, held), "update"},
		{"and under the mode Suspended", surveyed(schema.Suspended, armed, suspended), "update"},
		{"a selector does not narrow holds", surveyed(schema.Running, unchosen, filed("h", schema.Active)), "hold suspend"},
		{"a selector narrows releases and modes", surveyed(schema.Suspended, running, unchosen, held, filed("h", schema.Closed)), ""},
		{"a stop that would destroy is refused", surveyed(schema.Running, suspended, transient), "UNSAFE_TRANSITION"},
		{"another controller's sandbox is not suspended", surveyed(schema.Running, suspended, owned), "UNSAFE_TRANSITION"},
		{"nor resumed", surveyed(schema.Suspended, running, owned), "UNSAFE_TRANSITION"},
		{"nor deleted by expiry", surveyed(schema.Running, expiredUnder(schema.Delete), owned), "UNSAFE_TRANSITION"},
		{"a hold freezes what it cannot stop", surveyed(schema.Running, transient, held), "freeze"},
		{"and leaves it frozen", surveyed(schema.Paused, transient, held), ""},
		{"an open resume is not replayed", surveyed(schema.Suspended, intending(schema.ActionResume)), ""},
		{"nor is an open suspend", surveyed(schema.Running, intending(schema.ActionSuspend)), ""},
		{"nor an open delete", surveyed(schema.Suspended, intending(schema.ActionDelete)), ""},
		{"an open resume that is still wanted is finished", surveyed(schema.Starting, running, intending(schema.ActionResume)), "resume"},
		{"an open resume puts a stop in doubt", surveyed(schema.Suspended, held, intending(schema.ActionResume)), "suspend"},
		{"a later shutdown time revives", surveyed(schema.Expired, revived), "update resume"},
		{"but not against the mode", surveyed(schema.Expired, revived, suspended), "update"},
		{"nor after a release", surveyed(schema.Expired, revived, recorded("h", schema.Released)), "update"},
		{"no number of open holds keeps a new one out", surveyed(schema.Running, full, filed("h", schema.Active)), "hold suspend"},
	} {
		if got := planned(test.subject); got != test.want {
			t.Errorf("%s: planned %q, want %q", test.rule, got, test.want)
		}
	}
}

func TestAPlanSaysWhatASuspendLoses(t *testing.T) {
	for phase, want := range map[schema.Phase]string{schema.Running: "keeps files", schema.Paused: "kills the frozen processes without waking them; keeps files"} {
		if d := Decide(surveyed(phase), Request{Mode: schema.ModeSuspended}); d.Steps[0].Effect != want {
			t.Errorf("from %s the effect is %q, want %q", phase, d.Steps[0].Effect, want)
		}
	}
}
