package survey

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// join gives facts to every sandbox that is seen, declared, asked for, held or has an intent.
func (s *sources) join() {
	size := len(s.snapshot.Sandboxes)
	s.byName, s.byNativeID = make(map[string]*rules.Facts, size), make(map[string]*rules.Facts, size)
	for _, sb := range s.snapshot.Sandboxes {
		if s.byName[sb.Name] == nil {
			s.add(sb)
		}
		if sb.Project != "" {
			s.survey.Deployed = append(s.survey.Deployed, sb)
		}
	}
	s.snapshot.Sandboxes = nil

	var stored []schema.Record
	for _, row := range s.rows {
		if row.Endpoint == s.backend.Info.Endpoint || s.byNativeID[row.NativeID] != nil {
			stored = append(stored, row.Record)
		}
	}
	holds := ledger.New(stored, s.firstMarkers, s.snapshot.Markers)
	s.followRenames(holds)
	s.joinEntries()
	s.joinBorrowed()
	s.joinAsked()
	s.joinLeftovers(holds, slices.Concat(stored, s.snapshot.Markers))
	s.joinGroups()
	s.joinMatch()

	storedByName, markedByName := byRecordName(stored), byRecordName(s.snapshot.Markers)
	for _, f := range s.survey.Facts {
		f.Holds, f.LastAction = holds.Binding(f.Seen), s.lastAction[f.Seen.Name]
		f.Notes = s.boards[f.Seen.Name]
		for _, name := range slices.Sorted(maps.Keys(byRecordName(f.Holds))) {
			f.Stored, f.Marked = append(f.Stored, storedByName[name]...), append(f.Marked, markedByName[name]...)
		}
		f.Selected = f.Selected || !s.endpoint.named() && s.chooses(f)
		s.joinIdentity(f)
	}
	s.survey.Facts = slices.DeleteFunc(s.survey.Facts, func(f *rules.Facts) bool {
		relevant := f.Selected || !s.partial && (f.InFiles() || len(f.Holds)+len(f.Intents) > 0)
		return !relevant || !s.takesIn(f)
	})
}

// chooses reports whether a scope without names takes in the sandbox.
func (s *sources) chooses(f *rules.Facts) bool {
	switch {
	case s.scope.Everything:
		return true
	case s.scope.Match != nil:
		return false // See joinMatch.
	case s.scope.Labels != nil:
		return f.InFiles() && s.scope.Labels(f.Declared.Labels)
	}
	sought := s.scope.Recall != nil && slices.ContainsFunc(f.Holds, func(r schema.Record) bool { return s.scope.Recall(r.Hold) })
	released := f.Seen.Phase != schema.Missing && slices.ContainsFunc(f.Holds, rules.IsOpen)
	return f.InFiles() || len(f.Intents) > 0 || f.Held() || released || sought
}

func byRecordName(records []schema.Record) map[string][]schema.Record {
	if len(records) == 0 {
		return nil
	}
	index := map[string][]schema.Record{}
	for _, r := range records {
		index[r.Name] = append(index[r.Name], r)
	}
	return index
}

func (s *sources) add(sb drivers.Sandbox) *rules.Facts {
	f := s.endpoint.newFacts(sb)
	f.MarkerErr = s.survey.Unreachable
	s.survey.Facts = append(s.survey.Facts, f)
	s.byName[sb.Name] = f
	if sb.Alias != "" {
		s.byName[sb.Alias] = f
	}
	if sb.NativeID != "" {
		s.byNativeID[sb.NativeID] = f
	}
	return f
}

// addAbsent adds a sandbox that the engine did not show.
func (s *sources) addAbsent(ref drivers.Ref) *rules.Facts {
	if cause := s.blindness(s.backend.Layout.Of(ref.Name)); cause != nil {
		f := s.add(backend.Unseen(ref, cause))
		f.MarkerErr = cause
		return f
	}
	return s.add(drivers.Sandbox{Ref: ref, Phase: schema.Missing})
}

// joinEntries gives each sandbox that the files name outright its entry.
func (s *sources) joinEntries() {
	// Entries that match a sandbox's native ID or current name are joined first. They take
	// precedence over an entry that matches only a former name.
	var later []*schema.Sandbox
	for _, entry := range s.endpoint.Entries {
		if entry.Match != nil {
			continue
		}
		name := s.backend.Layout.Qualify(entry.Address.Name)
		id, err := s.identify(entry)
		named := s.byName[name]
		switch {
		case s.byNativeID[id] != nil:
			s.declare(s.byNativeID[id], entry, id, err)
		case id == "" && named != nil && hasName(named.Seen, name):
			s.declare(named, entry, id, err)
		default:
			later = append(later, entry)
		}
	}
	for _, entry := range later {
		name := s.backend.Layout.Qualify(entry.Address.Name)
		id, err := s.identify(entry)
		f := s.byName[name]
		switch {
		case f == nil, f.Declared.Key != "" && f.Declared.Key != entry.Key && f.Address.Name != name:
			f = s.addAbsent(drivers.Ref{Name: name, NativeID: id})
		case f.Seen.Name != name && id == "":
			f.Seen.Warnings = append(slices.Clip(f.Seen.Warnings), "it has been renamed "+f.Seen.Name+"; its hold went with it")
			f.FormerName = name
		}
		s.declare(f, entry, id, err)
	}
}

// joinBorrowed gives the sandboxes that were found in a sibling's partitions their entries.
func (s *sources) joinBorrowed() {
	for _, entry := range s.endpoint.borrowed {
		if f := s.byName[entry.Address.Name]; f != nil && entry.Match == nil {
			s.declare(f, entry, "", nil)
		}
	}
}

// declare gives a sandbox its entry. id and unidentified are what identify returned for that entry.
func (s *sources) declare(f *rules.Facts, entry *schema.Sandbox, id string, unidentified error) {
	switch f.Declared.Key {
	case "":
		f.Declared, f.Creatable = *entry, id != ""
		f.Address = schema.Address{Target: entry.Address.Target, Name: s.backend.Layout.Qualify(entry.Address.Name)}
	case entry.Key: // The same key came twice: from the state, and from what could be read of broken files.
	default:
		f.Conflict = report.Problemf(report.CodeInvalidFiles, "the keys %s (%s) and %s (%s) are one sandbox; only its holds are enforced until one is removed",
			f.Declared.Key, f.Declared.At, entry.Key, entry.At)
		f.Declared.Holds = slices.Concat(f.Declared.Holds, entry.Holds)
	}
	f.Conflict = cmp.Or(f.Conflict, unidentified)
}

// joinAsked selects the sandboxes that the scope names.
func (s *sources) joinAsked() {
	if len(s.endpoint.asked) == 0 {
		return
	}
	s.asked = map[string]*rules.Facts{}
	declared := map[schema.Address]*rules.Facts{}
	for _, f := range s.survey.Facts {
		if f.Declared.Key != "" {
			declared[f.Address] = f
		}
	}
	for _, address := range s.endpoint.asked {
		address.Name = s.backend.Layout.Qualify(address.Name)
		f := cmp.Or(declared[address], s.byName[address.Name])
		if f == nil {
			f = s.addAbsent(drivers.Ref{Name: address.Name})
		}
		s.asked[address.Name] = f
		if f.Declared.Key == "" {
			f.Address.Target = address.Target
		}
		f.Selected, f.Named, f.FormerName, f.FirstID = true, true, "", s.firstIDs[address.Name]
		if !hasName(f.Seen, address.Name) && !f.Creatable {
			f.FormerName = address.Name
		}
	}
}

// joinLeftovers adds the names that only a hold or an intent remembers.
func (s *sources) joinLeftovers(holds ledger.Ledger, records []schema.Record) {
	lookedFor := func(name string) bool { return name != "" && s.listed(s.backend.Layout.Of(name)) }
	bound := map[[2]string]bool{}
	for _, f := range s.survey.Facts {
		for _, r := range holds.Binding(f.Seen) {
			bound[[2]string{r.Name, r.ID}] = true
		}
	}
	for _, r := range records {
		if !bound[[2]string{r.Name, r.ID}] && s.byName[r.Name] == nil && lookedFor(r.Name) {
			s.addAbsent(drivers.Ref{Name: r.Name})
		}
	}
	for _, intent := range s.intents {
		f := cmp.Or(s.byName[intent.Address.Name], s.byNativeID[intent.NativeID])
		if f == nil && lookedFor(intent.Address.Name) {
			f = s.addAbsent(drivers.Ref{Name: intent.Address.Name})
		}
		if f != nil {
			f.Intents = append(f.Intents, intent)
		}
	}
}
