package reconcile

import (
	"cmp"
	"path"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

func (v *survey) add(sb drivers.Sandbox) *subject {
	s := &subject{
		address:   schema.Address{Target: v.target(), Name: sb.Name},
		endpoint:  v.Endpoint,
		traits:    traits{can[drivers.Creator](v.backend), can[drivers.Freezer](v.backend), v.MarkersOutlive},
		seen:      sb,
		markerErr: v.unreachable,
	}
	v.subjects = append(v.subjects, s)
	v.byName[sb.Name] = s
	if sb.Alias != "" {
		v.byName[sb.Alias] = s
	}
	if sb.NativeID != "" {
		v.byNativeID[sb.NativeID] = s
	}
	return s
}

// addAbsent adds a sandbox that the back end did not show.
func (v *survey) addAbsent(ref drivers.Ref) *subject {
	if v.unreachable != nil {
		return v.add(unseen(ref, v.unreachable))
	}
	return v.add(drivers.Sandbox{Ref: ref, Phase: schema.Missing})
}

// followRenames lets the name that an open hold was placed on find its sandbox while no
// other has that name. Otherwise the old name would be Missing, and pass for stopped.
func (v *survey) followRenames(holds ledger.Ledger) {
	for _, s := range v.subjects {
		for _, r := range holds.Binding(s.seen) {
			if open(r) && v.byName[r.Name] == nil {
				v.byName[r.Name] = s
			}
		}
	}
}

// joinEntries gives each sandbox that the files name outright its entry.
func (v *survey) joinEntries() {
	type unplaced struct {
		entry *schema.Sandbox
		ref   drivers.Ref
		err   error
	}
	// An entry that is found by its native ID, or by a name that the sandbox really has,
	// goes before one that only followed a rename.
	var later []unplaced
	for _, entry := range v.entries {
		if entry.Match != nil {
			continue
		}
		id, err := v.identify(entry)
		ref := drivers.Ref{Name: v.qualify(entry.Address.Name), NativeID: id}
		if s := v.byNativeID[id]; s != nil {
			v.declare(s, entry)
		} else if s := v.byName[ref.Name]; id == "" && s != nil && (s.seen.Name == ref.Name || s.seen.Alias == ref.Name) {
			v.declare(s, entry)
			s.conflict = cmp.Or(s.conflict, err)
		} else {
			later = append(later, unplaced{entry, ref, err})
		}
	}
	for _, u := range later {
		s := v.byName[u.ref.Name]
		switch {
		case s == nil, s.declared.Key != "" && s.declared.Key != u.entry.Key && v.qualify(s.declared.Address.Name) != u.ref.Name:
			s = v.addAbsent(u.ref)
		case s.seen.Name != u.ref.Name && !s.creates:
			s.seen.Warnings = append(slices.Clip(s.seen.Warnings), "it has been renamed "+s.seen.Name+"; its hold went with it")
		}
		v.declare(s, u.entry)
		s.conflict = cmp.Or(s.conflict, u.err)
	}
}

func (v *survey) declare(s *subject, entry *schema.Sandbox) {
	switch s.declared.Key {
	case "":
		s.declared = *entry
		s.address = schema.Address{Target: entry.Address.Target, Name: v.qualify(entry.Address.Name)}
	case entry.Key: // The state's memory of a key, and what is left of its entry in broken files.
	default:
		s.conflict = problem(CodeInvalidFiles, "the keys %s (%s) and %s (%s) are one sandbox; only its holds are enforced until one is removed",
			s.declared.Key, s.declared.At, entry.Key, entry.At)
		s.declared.Holds = slices.Concat(s.declared.Holds, entry.Holds)
	}
}

func (v *survey) joinAsked() {
	if len(v.asked) == 0 {
		return
	}
	declared := map[schema.Address]*subject{}
	for _, s := range v.subjects {
		if s.declared.Key != "" {
			declared[s.address] = s
		}
	}
	for _, address := range v.asked {
		address.Name = v.qualify(address.Name)
		s := cmp.Or(declared[address], v.byName[address.Name])
		if s == nil {
			s = v.addAbsent(drivers.Ref{Name: address.Name})
		}
		if s.declared.Key == "" {
			s.address.Target = address.Target
		}
		s.selected = true
	}
}

// joinLeftovers adds the names that only a hold or an intent remembers.
func (v *survey) joinLeftovers(holds ledger.Ledger, records []schema.Record) {
	covered := v.namespaces()
	bound := map[[2]string]bool{}
	for _, s := range v.subjects {
		for _, r := range holds.Binding(s.seen) {
			bound[[2]string{r.Name, r.ID}] = true
		}
	}
	for _, r := range records {
		if !bound[[2]string{r.Name, r.ID}] && v.byName[r.Name] == nil && r.Name != "" && covered[path.Dir(r.Name)] {
			v.addAbsent(drivers.Ref{Name: r.Name})
		}
	}
	for _, intent := range v.intents {
		s := cmp.Or(v.byName[intent.Address.Name], v.byNativeID[intent.NativeID])
		if s == nil && covered[path.Dir(intent.Address.Name)] {
			s = v.addAbsent(drivers.Ref{Name: intent.Address.Name})
		}
		if s != nil {
			s.intents = append(s.intents, intent)
		}
	}
}
