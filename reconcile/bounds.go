package reconcile

// Bounds confine a [Reconciler] to some sandboxes. A sandbox must meet every field that is
// set, so the zero value confines nothing.
type Bounds struct {
	Target     string
	Namespaces []string
	// Labels are the back end's own, as in a match.
	Labels map[string]string
}
