package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Bounds confine a [Reconciler] to some sandboxes. A sandbox must meet every field that is
// set, so the zero value confines nothing.
type Bounds struct {
	// Target is a target's name, as in an address.
	Target string
	// Namespaces, if set, are the only ones allowed. A target that has no namespaces is then outside.
	Namespaces []string
	// Labels are labels on the engine, as in a match. A sandbox that is gone, or that cannot be
	// observed, has no labels and so is outside.
	Labels map[string]string
}

// Confines reports whether anything can be outside the bounds.
func (b Bounds) Confines() bool { return survey.Bounds(b).Confines() }

// Within returns a view of r that sees only the sandboxes within the bounds. These bounds replace
// any that r has. The view shares r's drivers.
//
// A name outside the bounds gets the same answer as a name that does not exist. The view refuses to
// start or kill a tied sandbox outside the bounds, unless a hold needs that.
func (r *Reconciler) Within(bounds Bounds) *Reconciler {
	view := *r
	view.bounds = survey.Bounds(bounds)
	return &view
}

// Visible returns the part of a watcher's view that is within r's bounds. With bounds by
// label, it asks the engines.
func (r *Reconciler) Visible(ctx context.Context, desired schema.Desired, view []Status) []Status {
	if !r.bounds.Confines() || len(view) == 0 {
		return view
	}
	var targets []string
	for _, s := range view {
		if !slices.Contains(targets, s.Address.Target) {
			targets = append(targets, s.Address.Target)
		}
	}
	sight := r.surveyor().Sight(ctx, desired, targets)
	var visible []Status
	for _, s := range view {
		if r.bounds.ByLabel() {
			s.Gone = nil
		}
		if sight.Has(state.Identity{Endpoint: s.Endpoint, Value: s.NativeID}, s.Address, s.Key) {
			visible = append(visible, s)
		}
	}
	return visible
}

// errBounded refuses an operation that reaches all sandboxes without a survey, and so cannot be confined.
var errBounded = errors.New("a caller that is confined to some sandboxes cannot do this")

// validate is [Validate] for use inside an operation. A problem in the files may mention any
// sandbox, so within bounds validate says only whether the files are broken.
func (r *Reconciler) validate(desired schema.Desired) *Report {
	if r.bounds.Confines() {
		return Failed(r.filesError(desired))
	}
	return Validate(desired)
}

// filesError returns desired.Err. Within bounds, it returns an error without the details.
func (r *Reconciler) filesError(desired schema.Desired) error {
	if desired.Err != nil && r.bounds.Confines() {
		return report.Problemf(CodeInvalidFiles, "the server's files have errors; ask whoever runs the server")
	}
	return desired.Err
}

// withholdCauses hides the engine's errors from a caller that is bound by labels. Such a caller
// sees only some of an engine's sandboxes, and an error may name any of them. For example, a failed
// deletion may name a sandbox that depends on the deleted one.
func (r *Reconciler) withholdCauses(done *Report) *Report {
	for i, p := range done.Problems {
		if r.bounds.ByLabel() && p.Code == CodeFailed && p.Name != "" {
			done.Problems[i].Message = "the change failed; the cause may name other sandboxes, so ask someone who may read the whole history"
		}
	}
	return done
}
