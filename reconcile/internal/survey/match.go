package survey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/schema"
)

// eachMatch visits the scope's match, those of the groups, and their exceptions.
func (s *sources) eachMatch(visit func(*schema.Match)) {
	matches := []*schema.Match{s.scope.Match}
	for _, entry := range s.groups() {
		matches = append(matches, entry.Match)
	}
	for _, m := range matches {
		for ; m != nil; m = m.Except {
			visit(m)
		}
	}
}

// readNamespaceLabels reads the labels of the namespaces, but only if a match uses them. Reading
// them costs a call and needs an extra right.
func (s *sources) readNamespaceLabels(ctx context.Context) {
	var needed bool
	s.eachMatch(func(m *schema.Match) { needed = needed || len(m.NamespaceLabels) > 0 })
	labeler, ok := drivers.As[drivers.NamespaceLabeler](s.backend.Driver)
	if !needed || !ok || len(s.snapshot.Sandboxes) == 0 {
		return
	}
	namespaces := map[string]bool{}
	for _, sb := range s.snapshot.Sandboxes {
		if s.bounds.hasSeen(s.endpoint, sb) {
			namespaces[string(s.backend.Layout.Of(sb.Name))] = true
		}
	}
	s.namespaceLabels, s.namespaceLabelsErr = backend.Ask(ctx, s.backend, func(ctx context.Context) (map[string]map[string]string, error) {
		return labeler.NamespaceLabels(ctx, slices.Sorted(maps.Keys(namespaces)))
	})
}

// matches reports whether the sandbox matches m, and fails if it cannot tell. A command sets live,
// to also match the images and labels that only a running sandbox has.
func (s *sources) matches(m schema.Match, sb drivers.Sandbox, live bool) (bool, error) {
	layout := s.backend.Layout
	if sb.Phase == schema.Missing || sb.NativeID == "" || !layout.OfMatch(m).Includes(layout.Of(sb.Name)) {
		return false, nil
	}
	met, unknown := s.meets(m, sb, live)
	if m.Except == nil || !met && unknown == nil {
		return met, unknown
	}
	excepted, err := s.meets(*m.Except, sb, live)
	if excepted {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return met, unknown
}

// meets is matches without the match's namespace and exception.
func (s *sources) meets(m schema.Match, sb drivers.Sandbox, live bool) (bool, error) {
	if len(m.ClaimLabels)+len(m.PodLabels)+len(m.NamespaceLabels) > 0 && !s.backend.Layout.Divided() {
		return false, errors.New("only Kubernetes has the labels of claims, pods and namespaces")
	}
	isAsked := func(image string) bool { return s.images.same(image, m.Image) }
	runsImage := m.Image == "" || slices.ContainsFunc(sb.Images, isAsked) || live && slices.ContainsFunc(sb.MoreImages, isAsked)
	if !runsImage || !hasPodLabels(sb, m.PodLabels, live) || !hasAll(sb.Labels, m.Labels) || !hasAll(sb.ClaimLabels, m.ClaimLabels) {
		return false, nil
	} else if len(m.NamespaceLabels) == 0 {
		return true, nil
	}
	labels, known := s.namespaceLabels[string(s.backend.Layout.Of(sb.Name))]
	if !known && s.namespaceLabelsErr != nil {
		return false, fmt.Errorf("the labels of namespaces cannot be read: %w", s.namespaceLabelsErr)
	}
	return hasAll(labels, m.NamespaceLabels), nil
}

func hasPodLabels(sb drivers.Sandbox, wanted map[string]string, live bool) bool {
	return hasAll(sb.PodLabels, wanted) || live && hasAll(sb.LivePodLabels, wanted)
}

func hasAll(labels, wanted map[string]string) bool {
	for key, want := range wanted {
		if got, ok := labels[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// labelsElsewhere helps to explain a match that found nothing. It returns "claim" or "pod" if a
// claim or a pod has the labels that the match looked for on the sandboxes themselves.
func (s *sources) labelsElsewhere(m schema.Match, live bool) string {
	layout, where := s.backend.Layout, ""
	for _, f := range s.survey.Facts {
		switch {
		case len(m.Labels) == 0, !s.within(f), !layout.OfMatch(m).Includes(layout.Of(f.Seen.Name)), hasAll(f.Seen.Labels, m.Labels):
		case hasAll(f.Seen.ClaimLabels, m.Labels):
			return "claim"
		case hasPodLabels(f.Seen, m.Labels, live):
			where = "pod"
		}
	}
	return where
}
