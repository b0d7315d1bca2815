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

// A revival is a setting that restarts a sandbox, such as a restart policy. The driver saves it on
// the engine when it switches it off. Some engines can lose that copy, so the history keeps one
// too, as an update whose reason is this prefix and the revival. That event counts until the next
// resume.
const switchedOffPrefix = "switched off "

func (t *Transition) rememberRevival(step rules.Step, revival string) {
	if revival == "" || !backend.Can[drivers.Rearmer](t.backend) {
		return
	}
	event := t.newEvent(step, schema.ActionUpdate, schema.Done)
	event.Reason, event.Violation = switchedOffPrefix+revival, false
	t.switchedOff = append(t.switchedOff, event)
}

// logRevivals writes the switched-off revivals to the history. It runs after the stop, so that a
// hold does not wait for it.
func (t *Transition) logRevivals(ctx context.Context) {
	for _, event := range t.switchedOff {
		if err := t.log(ctx, event); err != nil {
			t.note(report.Problemf(report.CodeNotice, "%s, and only the engine remembers it: %v", event.Reason, err))
		}
	}
}

// recoverRevival saves the revival from the history on the engine again, if the engine has lost it,
// so that Resume can restore it. A failure does not keep the sandbox from starting.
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
		return // If the state cannot be read, the start fails too and reports that.
	}
	lost, err := backend.Ask(ctx, t.backend, func(ctx context.Context) (bool, error) { return rearmer.SaveRevival(ctx, sb, revival) })
	switch {
	case err != nil:
		t.note(report.Problemf(report.CodeNotice, "its %s may stay off: %v", revival, err))
	case lost:
		t.note(report.Problemf(report.CodeNotice, "its %s was no longer saved on the engine, so it is restored from the history", revival))
	}
}
