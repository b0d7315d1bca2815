package transition

import (
	"context"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/evidence"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
)

// BeginCapture starts to save what the planned stop would destroy. Call it before Mark. On an
// engine where writing the marker begins the stop, BeginCapture waits for the capture as long as
// the stop otherwise would.
func (t *Transition) BeginCapture(ctx context.Context) {
	step, stops := rules.Find(t.pending(), rules.Stop, rules.Freeze)
	if !stops {
		return
	}
	t.captureBefore(ctx, step)
	if backend.Can[drivers.Hastener](t.backend) && len(t.facts.Unmarked()) > 0 {
		t.capture.Await()
	}
}

// captureBefore begins the transition's one capture, if the step calls for it.
func (t *Transition) captureBefore(ctx context.Context, step rules.Step) {
	if t.capture == nil {
		t.capture = t.config.Evidence.Begin(ctx, evidence.Stop{Driver: t.backend.Driver, Facts: &t.facts, Request: t.request, Step: step})
	}
}

// EndCapture reports what was saved. It is called after Finish, and may wait briefly for a log's last lines.
func (t *Transition) EndCapture() *report.Report { return t.capture.End() }
