package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// A guard that is in force also leaves these sandboxes Detected.
func TestAGuardIsCalledAbsentOnlyWhenNothingElseExplainsTheEnforcement(t *testing.T) {
	for want, change := range map[string]func(*reconcile.Status){
		"refuses a thaw":   func(s *reconcile.Status) { s.Phase, s.Frozen, s.StopConfirmed = schema.Paused, true, false },
		"known to protect": func(s *reconcile.Status) { s.Phase = schema.Missing },
		"marker":           func(s *reconcile.Status) { s.MarkerConfirmed = false },
	} {
		report := heldFleet(1)
		change(&report.Sandboxes[0])
		for _, view := range []string{"outcome", "status", "details"} {
			out := printed(everyView(report, schema.Event{})[view])
			if !strings.Contains(out, want) || strings.Contains(out, "other clients can start") {
				t.Errorf("%s should say %q:\n%s", view, want, out)
			}
		}
	}
}

func TestUpdatesThatDifferKeepTheirOwnRows(t *testing.T) {
	report := heldFleet(12)
	for i := range 4 {
		report.Changes[3*i+1].Reason = "switch off restart policy unless-stopped"
		report.Changes[3*(i+4)+1].Address.Target = "lab"
	}
	out := printed(func(p render.Printer) { p.Outcome(report) })
	const want = `
  ~ 4 sandboxes  docker  switch off restart policy unless-stopped
  ~ 4 sandboxes  lab     switch off restart policy always
  ~ 4 sandboxes  docker  switch off restart policy always
`
	if !strings.Contains(out, want) {
		t.Error(out)
	}
}

func TestAFailedStopOfAFrozenSandboxIsNotCalledAFreeze(t *testing.T) {
	for _, outcome := range []schema.Outcome{schema.Open, schema.Errored} {
		event := schema.Event{Action: schema.ActionSuspend, Phase: schema.Paused, Outcome: outcome}
		out := printed(func(p render.Printer) { p.History(slices.Values([]schema.Event{event})) })
		if !strings.Contains(out, "suspend") || strings.Contains(out, "freeze") {
			t.Error(out)
		}
	}
}

func TestAStopThatIsNotConfirmedStillShowsWhatItMayHaveCost(t *testing.T) {
	report := heldFleet(1)
	stop := &report.Changes[2]
	stop.Outcome, stop.Effect = schema.Open, "also kills sidecar"
	if out := printed(func(p render.Printer) { p.Outcome(report) }); !strings.Contains(out, "also kills sidecar") {
		t.Error(out)
	}
	stop.Outcome, stop.Violation, stop.Reason = schema.Errored, true, "another client started it"
	if out := printed(func(p render.Printer) { p.Outcome(report) }); !strings.Contains(out, stop.Reason) || strings.Contains(out, "sidecar") {
		t.Error(out)
	}
}

func TestAMissingSandboxGetsAVerdictUnlessAnErrorIsAboutIt(t *testing.T) {
	report := &reconcile.Report{Sandboxes: []reconcile.Status{{Name: "a", Phase: schema.Missing}, {Name: "b", Phase: schema.Missing}}}
	report.Problems = []reconcile.Problem{{Severity: reconcile.Warning, Name: "a"}, {Severity: reconcile.Failure, Name: "b"}}
	if out := printed(func(p render.Printer) { p.Outcome(report) }); out != "a is Missing.\n" {
		t.Errorf("got %q", out)
	}
}

func TestACauseIsLeftOutOnlyOnTheTargetThatIsDown(t *testing.T) {
	on := func(target string) reconcile.Problem {
		address := schema.Address{Target: target, Name: "x"}
		return reconcile.Problem{Severity: reconcile.Unconfirmed, Name: address.String(), Address: address, Message: "marker not confirmed: no answer"}
	}
	down := reconcile.Problem{Severity: reconcile.Failure, Code: reconcile.CodeUnreachable, Message: "target lab2 cannot be observed: no answer"}
	const want = `error: target lab2 cannot be observed: no answer
unconfirmed: lab2/x: marker not confirmed
unconfirmed: lab/x: marker not confirmed: no answer
`
	if out := printed(func(p render.Printer) { p.Problems([]reconcile.Problem{down, on("lab2"), on("lab")}) }); out != want {
		t.Error(out)
	}
}
