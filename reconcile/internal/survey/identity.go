package survey

import (
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// A hold binds a name and a native ID. Once a held sandbox is renamed, copied or replaced,
// those two can be different sandboxes. This file finds out who is who.

// followRenames lets a renamed sandbox be found by the name that its open hold was placed on, as
// long as no other sandbox has that name. Otherwise the old name would be Missing, which counts as
// stopped.
func (s *sources) followRenames(holds ledger.Ledger) {
	for _, f := range s.survey.Facts {
		for _, r := range holds.Binding(f.Seen) {
			if rules.IsOpen(r) && s.byName[r.Name] == nil {
				s.byName[r.Name] = f
			}
		}
	}
}

func hasName(sb drivers.Sandbox, name string) bool { return sb.Name == name || sb.Alias == name }

// joinIdentity finds the sandboxes that have taken a name under which f is held, and the
// sandboxes that f's Active holds used to bind and that no longer exist.
func (s *sources) joinIdentity(f *rules.Facts) {
	if s.partial || s.survey.Unreachable != nil {
		return
	}
	for _, hold := range f.Holds {
		other := s.byName[hold.Name]
		if rules.IsOpen(hold) && other != nil && other != f && other.Seen.NativeID != "" && hasName(other.Seen, hold.Name) {
			f.Namesakes = append(f.Namesakes, other)
		}
		for _, r := range slices.Concat(f.Stored, f.Marked) {
			heir := s.byNativeID[r.NativeID]
			gone := r.NativeID != "" && (heir == nil || heir.Seen.Phase == schema.Missing && !heir.Creatable)
			if hold.State == schema.Active && r.ID == hold.ID && r.Name == hold.Name && gone {
				f.Gone = append(f.Gone, r)
			}
		}
	}
}
