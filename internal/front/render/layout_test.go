package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func everyView(report *reconcile.Report, event schema.Event) map[string]func(render.Printer) {
	events := slices.Values([]schema.Event{event})
	return map[string]func(render.Printer){
		"plan":     func(p render.Printer) { p.Plan(report) },
		"problems": func(p render.Printer) { p.Problems(report.Problems) },
		"outcome":  func(p render.Printer) { p.Outcome(report) },
		"status":   func(p render.Printer) { p.Status(report.Sandboxes) },
		"details":  func(p render.Printer) { p.Details(report.Sandboxes...) },
		"holds":    func(p render.Printer) { p.Holds(report.Sandboxes) },
		"history":  func(p render.Printer) { p.History(events) },
		"timeline": func(p render.Printer) { p.Timeline(events) },
	}
}

func TestWrappingFitsTheWidthAndKeepsEveryWordWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching(`[a-z]{1,15}`)
		anyones := strings.Join(rapid.SliceOfN(word, 1, 30).Draw(t, "words"), " ")
		report, event := sample(anyones, rapid.SampledFrom(actions).Draw(t, "action"), schema.Running, schema.Done)
		width := rapid.IntRange(60, 120).Draw(t, "width")
		for name, show := range everyView(report, event) {
			whole, wrapped := printed(show), printed(func(p render.Printer) { p.Width = width; show(p) })
			if diff := cmp.Diff(strings.Fields(whole), strings.Fields(wrapped)); diff != "" {
				t.Fatalf("%s lost or cut a word:\n%s", name, diff)
			}
			for line := range strings.SplitSeq(wrapped, "\n") {
				if utf8.RuneCountInString(line) > width {
					t.Fatalf("%s has a line wider than %d:\n%s", name, width, wrapped)
				}
			}
		}
	})
}

func TestWrappingStartsNoLineWithACICommand(t *testing.T) {
	report, event := sample(strings.Repeat("x ::error:: ", 30), schema.ActionHold, schema.Running, schema.Done)
	for name, show := range everyView(report, event) {
		for line := range strings.Lines(printed(func(p render.Printer) { p.Width = 80; show(p) })) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") {
				t.Errorf("%s: %q", name, line)
			}
		}
	}
}

// heldFleet is the report of a hold on containers that have a restart policy.
func heldFleet(size int) *reconcile.Report {
	var report reconcile.Report
	hold := schema.Hold{ID: "INC-4711", Reason: "leaked key"}
	for i := range size {
		address := schema.Address{Target: "docker", Name: fmt.Sprintf("agent-%02d", i)}
		c := reconcile.Change{Name: address.String(), Address: address, Enforces: true, Outcome: schema.Done}
		record, disarm, stop := c, c, c
		record.Action, record.Hold, record.Reason = schema.ActionHold, &hold, hold.Reason
		disarm.Action, disarm.Reason = schema.ActionUpdate, "switch off restart policy always"
		stop.Action, stop.From, stop.To = schema.ActionSuspend, new(schema.Running), new(schema.Suspended)
		stop.Reason, stop.Effect = "held by INC-4711", "keeps files; loses processes"
		report.Changes = append(report.Changes, record, disarm, stop)
		report.Sandboxes = append(report.Sandboxes, reconcile.Status{
			Name: c.Name, Address: address, Phase: schema.Suspended, Held: true, StopConfirmed: true, MarkerConfirmed: true,
			Enforcement: reconcile.Detected, Holds: []reconcile.Hold{{Hold: hold}},
		})
	}
	return &report
}

func TestEachSandboxOfAFleetTakesOneLine(t *testing.T) {
	small, large := everyView(heldFleet(10), schema.Event{}), everyView(heldFleet(17), schema.Event{})
	for _, name := range []string{"plan", "outcome", "status", "holds"} {
		at80 := func(show func(render.Printer)) string {
			return printed(func(p render.Printer) { p.Width = 80; show(p) })
		}
		out := at80(large[name])
		if lines := strings.Count(out, "\n"); lines-strings.Count(at80(small[name]), "\n") != 7 || lines > 17+8 {
			t.Errorf("%s:\n%s", name, out)
		}
		if strings.Count(out, "keeps files") > 1 || strings.Count(out, "restart policy") > 1 || strings.Contains(out, "agent-00  docker") {
			t.Errorf("%s repeats itself:\n%s", name, out)
		}
	}
}

func TestWhatSetsOneSandboxApartIsNotLostInAFleet(t *testing.T) {
	report := heldFleet(17)
	report.Changes[3*9+2].Effect += "; also kills sidecar"
	report.Sandboxes[12].Phase, report.Sandboxes[12].StopConfirmed = schema.Running, false
	out := printed(func(p render.Printer) { p.Outcome(report) })
	if !strings.HasPrefix(out, "docker/agent-12 is held by INC-4711, but STILL RUNNING.\n16 sandboxes are stopped and held by INC-4711:\n") ||
		!strings.Contains(out, "docker/agent-09") || strings.Count(out, "also kills sidecar") != 1 ||
		!strings.Contains(out, "Each suspend on docker keeps files, and loses processes.\n") {
		t.Error(out)
	}
}

func TestACauseThatManyShareIsSaidOnce(t *testing.T) {
	const cause = "cannot reach Docker: connection refused; start it"
	problems := []reconcile.Problem{{Severity: reconcile.Failure, Code: reconcile.CodeUnreachable, Message: "target docker cannot be observed: " + cause}}
	for _, name := range []string{"a", "b", "c", "d"} {
		problems = append(problems, reconcile.Problem{Severity: reconcile.Unconfirmed, Name: name, Message: "stop not confirmed: " + cause + "; try again"})
	}
	problems = append(problems, reconcile.Problem{Severity: reconcile.Failure, Name: "e", Message: "e does not exist"})
	want := "error: target docker cannot be observed: " + cause + `
unconfirmed: 4 sandboxes: stop not confirmed; try again
  They are a, b, c and d.
error: e does not exist
`
	if diff := cmp.Diff(want, printed(func(p render.Printer) { p.Problems(problems) })); diff != "" {
		t.Error(diff)
	}
}

func TestHistoryGivesNoReasonThatNobodyGave(t *testing.T) {
	event := func(action schema.Action, id, reason string) schema.Event {
		return schema.Event{Action: action, HoldID: id, Reason: reason, Origin: schema.Origin{Actor: "ana"}}
	}
	freeze := event(schema.ActionSuspend, "H1", "another client started it")
	freeze.Phase, freeze.Violation, freeze.Outcome = schema.Paused, true, schema.Done
	out := printed(func(p render.Printer) {
		p.Timeline(slices.Values([]schema.Event{
			event(schema.ActionHold, "H1", "leaking"), event(schema.ActionHold, "H2", "looping"), freeze,
			event(schema.ActionRelease, "H1", "leaking"), event(schema.ActionRelease, "H2", "false alarm"), event(schema.ActionClose, "H2", "looping"),
		}))
	})
	for _, want := range []string{
		"freeze by ana: violation: another client started it\n", "release H1 by ana\n", "release H2 by ana: false alarm\n", "close H2 by ana\n",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestProgressInALogIsOneLineForAllThatIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		progress := render.NewProgress(&out, false)
		stops := slices.DeleteFunc(heldFleet(17).Changes, func(c reconcile.Change) bool { return c.From == nil })
		for _, c := range stops {
			c.Outcome = ""
			progress.Change(c)
		}
		progress.Change(stops[0])
		time.Sleep(6 * time.Second)
		progress.Stop()
		if want := "still suspending docker/agent-01, docker/agent-02 and 14 more (5s)\n"; out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	})
}
