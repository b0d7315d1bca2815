package reconcile_test

import (
	"errors"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func TestAScopeWithNamesTakesNoOtherLimit(t *testing.T) {
	y := newYard(t)
	desired := declaring(y.add("box", ""))
	for _, scope := range []reconcile.Scope{
		{Names: []string{"box"}, Labels: func(map[string]string) bool { return false }},
		{Names: []string{"box"}, Targets: []string{"podman"}},
	} {
		_, statusErr := y.Status(t.Context(), desired, reconcile.StatusRequest{Scope: scope})
		_, _, historyErr := y.History(t.Context(), desired, scope, schema.HistoryFilter{})
		for _, err := range []error{statusErr, historyErr} {
			if p, ok := errors.AsType[*reconcile.Problem](err); !ok || p.Code != reconcile.CodeInvalid {
				t.Errorf("got %v, want a refusal", err)
			}
		}
	}
}

func TestASandboxThatIsOnlyAsleepStillGetsFrozen(t *testing.T) {
	y := newYard(t)
	desired := declaring(y.add("box", ""))
	fallAsleep := func() {
		y.fake.Change("box", func(sb *drivers.Sandbox) { sb.Phase, sb.Asleep = schema.Paused, true })
	}
	fallAsleep()
	held, err := y.Hold(t.Context(), desired, reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{"box"}}, Reason: "test", Freeze: true})
	y.must(err)
	if !held.Sandboxes[0].Frozen || !y.fake.Get("box").Frozen() {
		t.Errorf("after the hold it is %+v", y.fake.Get("box"))
	}

	fallAsleep()
	status, err := y.Status(t.Context(), desired, reconcile.StatusRequest{Check: true})
	if err == nil || status.Sandboxes[0].Frozen {
		t.Errorf("asleep, it passes the check: %+v", status.Sandboxes[0])
	}
}
