package transition

import (
	"context"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Some back ends can lose a revival that was saved there, so the history keeps a copy. It is
// an update whose reason is this prefix and the revival, and it counts until the next resume.
const switchedOffPrefix = "switched off "

func (t *Transition) rememberRevival(step rules.Step, revival string) {
	if revival == "" || !backend.Can[drivers.Rearmer](t.backend) {
		return
	}
	event := t.newEvent(step, schema.ActionUpdate, schema.Done)
	event.Reason, event.Violation = switchedOffPrefix+revival, false
	t.switchedOff = append(t.switchedOff, event)
}

// logRevivals comes after the stop, so that a hold does not wait for it.
func (t *Transition) logRevivals(ctx context.Context) {
	for _, event := range t.switchedOff {
		if err := t.log(ctx, event); err != nil {
			t.note(report.Problemf(report.CodeNotice, "%s, and only the back end remembers it: %v", event.Reason, err))
		}
	}
}

// recoverRevival gives the back end what it has lost, for Resume to restore. A failure does
// not keep the sandbox from starting.
func (t *Transition) recoverRevival(ctx context.Context) {
	rearmer, ok := drivers.As[drivers.Rearmer](t.backend.Driver)
	sb := t.facts.Seen
	if !ok || sb.Revival != "" {
		return
	}
	last, err := journal.Read(ctx, t.config.Journal.Store, func(tx *state.Tx) (schema.Event, error) {
		return tx.LastUpdateOrResume(t.facts.Endpoint, sb.NativeID)
	})
	revival, switchedOff := strings.CutPrefix(last.Reason, switchedOffPrefix)
	if err != nil || last.Action != schema.ActionUpdate || !switchedOff {
		return // A state that fails also fails the start, which reports that.
	}
	lost, err := backend.Ask(ctx, t.backend, func(ctx context.Context) (bool, error) { return rearmer.SaveRevival(ctx, sb, revival) })
	switch {
	case err != nil:
		t.note(report.Problemf(report.CodeNotice, "its %s may stay off: %v", revival, err))
	case lost:
		t.note(report.Problemf(report.CodeNotice, "its %s was no longer saved on the back end, so it is restored from the history", revival))
	}
}
