package render_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

const hostile = "\n::error::\x1b[2J\u202e```@everyone ##[x] <img src=x>"

var actions = []schema.Action{
	schema.ActionHold, schema.ActionRelease, schema.ActionClose, schema.ActionSuspend, schema.ActionResume, schema.ActionDelete, schema.ActionUpdate,
}

func printed(do func(render.Printer)) string {
	var out strings.Builder
	do(render.Printer{Out: &out, Now: time.Now()})
	return out.String()
}

// sample has the word in every field that comes from outside.
func sample(word string, action schema.Action, phase schema.Phase, outcome schema.Outcome) (*reconcile.Report, schema.Event) {
	address := schema.Address{Target: "t", Name: "n"}
	hold := schema.Hold{ID: "H1", Reason: word, Actor: word, CreatedAt: time.Unix(1, 0).UTC()}
	lease := &schema.Lease{Until: time.Unix(2, 0).UTC(), Holder: word, Reason: word}
	change := reconcile.Change{Name: word, Address: address, Action: action, Reason: word, Effect: word, Outcome: outcome}
	switch action {
	case schema.ActionHold, schema.ActionRelease, schema.ActionClose:
		change.Hold, change.Enforces = &hold, action == schema.ActionHold
	case schema.ActionSuspend, schema.ActionResume, schema.ActionDelete:
		change.From, change.To = &phase, new(schema.Suspended)
	case schema.ActionUpdate:
	}
	return &reconcile.Report{
			Changes: []reconcile.Change{change},
			Sandboxes: []reconcile.Status{{
				Name: "held" + word, Address: address, Endpoint: word, NativeID: word, Groups: []string{word}, Phase: phase, Detail: word,
				Conditions: []schema.Condition{{Type: word, Status: word, Reason: word, Message: word}}, Images: []string{word}, Storage: []string{word},
				Held: true, Holds: []reconcile.Hold{{Hold: hold, DeclaredAt: word}}, Lease: lease, IdleAfterSeconds: 1.5, SuspendTime: lease.Until,
			}},
			Problems: []reconcile.Problem{{Severity: reconcile.Failure, Name: word, Message: word}},
			Due:      []reconcile.Due{{Name: word, Address: address, Action: schema.ActionDelete, Time: time.Unix(1, 0).UTC(), Reason: word, Lease: lease}},
		}, schema.Event{
			Time: time.Unix(1, 0), Key: word, Address: address, Action: action, Reason: word, Detail: word, Outcome: outcome,
			Origin: schema.Origin{Actor: word, Commit: word, RunURL: word},
		}
}

func TestEveryFormatShowsEveryPhaseAndActionAndKeepsTextInert(t *testing.T) {
	for phase := schema.Unknown; phase <= schema.Missing; phase++ {
		for _, action := range actions {
			for _, outcome := range []schema.Outcome{"", schema.Done, schema.Open, schema.Errored, schema.Refused, schema.Skipped} {
				report, event := sample(hostile, action, phase, outcome)
				var decoded reconcile.Report
				document := printed(func(p render.Printer) { _ = render.JSON(p.Out, report, true) })
				if err := json.Unmarshal([]byte(document), &decoded); err != nil || !cmp.Equal(report, &decoded) {
					t.Fatalf("JSON lost something: %v\n%s", err, cmp.Diff(report, &decoded))
				}
				for name, out := range map[string]string{
					"json":     document,
					"plan":     printed(func(p render.Printer) { p.Plan(report); p.Problems(report.Problems) }),
					"markdown": printed(func(p render.Printer) { p.Markdown(report, "Plan") }),
					"outcome":  printed(func(p render.Printer) { p.Outcome(report) }),
					"leases":   printed(func(p render.Printer) { p.Leases(report) }),
					"status":   printed(func(p render.Printer) { p.Status(report.Sandboxes); p.Details(report.Sandboxes...) }),
					"history": printed(func(p render.Printer) {
						p.History(slices.Values([]schema.Event{event}))
						p.Timeline(slices.Values([]schema.Event{event}))
					}),
				} {
					want := words.Phase(phase)
					switch name {
					case "history":
						want = string(action)
					case "json":
						want = phase.String()
					case "outcome", "leases":
						want = "held by H1"
					}
					if !strings.Contains(out, want) || strings.Contains(out, "? ") || strings.Contains(out, "%!") ||
						strings.ContainsAny(out, "\x1b\u202e") || strings.Contains(out, "\n::") || strings.Contains(out, "##[") {
						t.Fatalf("%s of %s, %s, %q:\n%s", name, phase, action, outcome, out)
					}
				}
			}
		}
	}
}

func TestOnlyAConfirmedStopIsCalledOne(t *testing.T) {
	freeze := []reconcile.Hold{{Hold: schema.Hold{ID: "H", Freeze: true}}}
	stop := []reconcile.Hold{{Hold: schema.Hold{ID: "H"}}}
	for want, s := range map[string]reconcile.Status{
		"is stopped and held by H.":              {Phase: schema.Suspended, StopConfirmed: true, Holds: stop},
		"held by H, but MAY STILL BE RUNNING.":   {Phase: schema.Suspended, Holds: stop},
		"held by H, but STILL RUNNING.":          {Phase: schema.Running, Holds: stop},
		"is frozen and held by H.":               {Phase: schema.Paused, Frozen: true, Holds: freeze},
		"held by H, and frozen but not stopped.": {Phase: schema.Paused, Frozen: true, Holds: stop},
	} {
		s.Held, s.MarkerConfirmed = true, true
		if got := printed(func(p render.Printer) { p.Outcome(&reconcile.Report{Sandboxes: []reconcile.Status{s}}) }); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMarkdownFitsACommentAndPutsWhatMattersFirst(t *testing.T) {
	for _, word := range []string{"a", hostile, strings.Repeat("`", 500), strings.Repeat("\U0001F600", 500)} {
		var fleet reconcile.Report
		for i := range 3500 {
			one, _ := sample(word, actions[len(actions)-1-i%len(actions)], schema.Running, "")
			one.Changes[0].Name += fmt.Sprint(i)
			one.Changes[0].Command = word
			fleet.Changes, fleet.Sandboxes = append(fleet.Changes, one.Changes...), append(fleet.Sandboxes, one.Sandboxes...)
			fleet.Problems, fleet.Due = append(fleet.Problems, one.Problems...), append(fleet.Due, one.Due...)
		}
		page := printed(func(p render.Printer) { p.Markdown(&fleet, "Plan") })
		if len(page) >= 60_000 {
			t.Errorf("%.9q: %d bytes", word, len(page))
		}

		var prose []string
		fence := ""
		for line := range strings.Lines(page) {
			switch {
			case fence != "" && strings.HasPrefix(strings.TrimSpace(line), fence):
				fence = ""
			case fence == "" && strings.HasPrefix(line, "```"):
				fence = strings.TrimSuffix(line, "diff\n")
			case fence == "":
				prose = append(prose, line)
			}
		}
		outside := strings.Join(prose, "")
		_, sections, _ := strings.Cut(outside, "#### ")
		if strings.ContainsAny(outside, "@<`") || !strings.HasPrefix(sections, "Problems (3500)") ||
			!strings.Contains(sections, "outputs have them all.\n\n#### Holds and releases (1500)") ||
			!strings.Contains(outside, "Destroys 500 sandboxes") || strings.Count(outside, "more are not shown") != 7 {
			t.Errorf("%.9q: outside the code blocks stands:\n%s", word, outside)
		}
	}
}

func TestPaddingHidesNoPartOfACommand(t *testing.T) {
	report := &reconcile.Report{Changes: []reconcile.Change{{
		Name: "a", Action: schema.ActionResume, Command: hostile + strings.Repeat(" ", 1000) + "release",
	}}}
	for _, out := range []string{
		printed(func(p render.Printer) { p.Plan(report) }), printed(func(p render.Printer) { p.Markdown(report, "Plan") }),
	} {
		if !strings.Contains(strings.ReplaceAll(out, "\n+     ", ""), " release\n") || strings.ContainsAny(out, "\x1b\u202e") {
			t.Errorf("%q", out)
		}
	}
}
