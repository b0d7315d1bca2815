package kubernetes

import (
	"maps"
	"slices"
)

// heldLabel is "true" on a Sandbox with an Active hold, for people and tools that select by
// label. Anyone may change it, so sandhold and the guard go by the marker alone.
const heldLabel = "sandhold.github.io/held"

// labelHeld adds to e what makes the label agree with the marker, once e is applied.
func (e edit) labelHeld(s *sandbox) {
	after := s.metadata
	after.Annotations = e.annotated(&s.metadata)
	held := slices.ContainsFunc(carrier{meta: &after}.stored(), isActive)
	switch value, labelled := s.Labels[heldLabel]; {
	case held && value != "true":
		e.labels[heldLabel] = "true"
	case !held && labelled:
		e.labels[heldLabel] = nil
	}
}

// ownLabels leaves the held label out, so that a hold changes neither the groups that a
// Sandbox is in nor the tokens that reach it.
func (s *sandbox) ownLabels() map[string]string {
	if _, labelled := s.Labels[heldLabel]; !labelled {
		return s.Labels
	}
	labels := maps.Clone(s.Labels)
	delete(labels, heldLabel)
	return labels
}
