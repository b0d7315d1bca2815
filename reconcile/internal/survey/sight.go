package survey

import (
	"context"
	"slices"
	"sync"

	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Sight applies bounds to data that does not come from a survey: the history, and a watcher's view.
// That data has no labels. So with bounds by label, Sight admits only the sandboxes that have the
// labels now.
type Sight struct {
	Bounds Bounds

	endpoints []*Endpoint
	nativeIDs map[state.Identity]bool
}

// Everywhere widens a scope so that it finds every sandbox on its targets.
func (s Scope) Everywhere() Scope {
	s.Everything, s.Namespace = true, schema.AllNamespaces
	return s
}

// Sight returns what is within the bounds on the targets. It contacts them only for labels.
func (s Surveyor) Sight(ctx context.Context, desired schema.Desired, targets []string) *Sight {
	sight, scope := &Sight{Bounds: s.Bounds}, Scope{Targets: targets}
	if !s.Bounds.ByLabel() {
		sight.endpoints, _ = s.Resolve(ctx, desired, scope) // A target that is not found stays out of sight.
		return sight
	}
	var mu sync.Mutex
	s.Each(ctx, desired, scope.Everywhere(), func(found *Survey) *report.Report {
		mu.Lock()
		defer mu.Unlock()
		sight.Add(found)
		return &report.Report{}
	})
	return sight
}

// Add takes in a survey's endpoint, and the sandboxes that it chose.
func (s *Sight) Add(found *Survey) {
	s.endpoints = append(s.endpoints, found.Endpoint)
	if !s.Bounds.ByLabel() {
		return
	} else if s.nativeIDs == nil {
		s.nativeIDs = map[state.Identity]bool{}
	}
	for _, f := range found.Selected() {
		s.nativeIDs[state.Identity{Endpoint: f.Endpoint, Value: f.Seen.NativeID}] = f.Seen.NativeID != ""
	}
}

// Has reports whether the sandbox with this identity, address and key is within the bounds.
func (s *Sight) Has(nativeID state.Identity, address schema.Address, key string) bool {
	isThere := func(e *Endpoint) bool {
		return e.Backend.Info.Endpoint == nativeID.Endpoint && s.Bounds.hasPlace(e, address, key)
	}
	return slices.ContainsFunc(s.endpoints, isThere) && (!s.Bounds.ByLabel() || s.nativeIDs[nativeID])
}
