package schema

// AllNamespaces stands for every namespace, when it is the Namespace of a [Target] or a [Match].
const AllNamespaces = "*"

// Match selects sandboxes on one target by what the engine says of them. A sandbox
// must meet every field that is set. See [Match.Empty].
type Match struct {
	// Labels are the labels on the engine, not the labels that the files give a sandbox.
	Labels map[string]string
	// Image is a reference or an ID.
	Image string
	// Namespace is empty for the engine's default namespace, and if the engine has no namespaces.
	Namespace string

	// ClaimLabels, PodLabels and NamespaceLabels are the labels of a Kubernetes Sandbox's claim, pod and
	// namespace.
	ClaimLabels, PodLabels, NamespaceLabels map[string]string
	// Except leaves out the sandboxes that meet it. Its own Namespace and Except are not set.
	Except *Match
}

// Empty reports whether the match names nothing but a namespace, which is not allowed.
func (m Match) Empty() bool {
	return m.Image == "" && m.Except == nil && len(m.Labels)+len(m.ClaimLabels)+len(m.PodLabels)+len(m.NamespaceLabels) == 0
}
