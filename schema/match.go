package schema

// Match selects sandboxes on one target by what the back end says of them. A sandbox
// must meet every field that is set, and at least one of Labels and Image is.
type Match struct {
	// Labels are the back end's own, not those that the files give a sandbox.
	Labels map[string]string
	// Image is a reference or an ID.
	Image string
	// Namespace is empty for the back end's default, and where it has no namespaces.
	Namespace string
}
