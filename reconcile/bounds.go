package reconcile

// Bounds confine a [Reconciler] to some sandboxes. A sandbox must meet every field that is
// set, so the zero value confines nothing.
type Bounds struct {
	Target     string
	Namespaces []string
	// Labels are the back end's own, as in a match.
	Labels map[string]string
}

// Within returns a view of r to which only the sandboxes within the bounds exist. The bounds
// take the place of any that r has. The view shares r's drivers.
func (r *Reconciler) Within(bounds Bounds) *Reconciler {
	view := *r
	view.bounds = bounds
	return &view
}
