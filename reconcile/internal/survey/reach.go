package survey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// This file decides where a survey looks. A survey must see the partitions that its scope and the
// files name, and it reports each one that it cannot see. It also looks for holds in all other
// partitions, as far as the engine allows. There it ignores the sandboxes that have no open hold.

// partitions returns the partitions that the survey must see.
func (s *sources) partitions() partition.Set {
	e, layout, within := s.endpoint, s.backend.Layout, s.scope.partition()
	all := partition.Set{}
	switch {
	case !layout.Divided():
		return partition.Set{layout.Home(): true}
	case s.scope.Match != nil:
		all[layout.OfMatch(*s.scope.Match)] = true
	case e.named():
		s.addNamed(all)
	case within != "" && within != partition.All:
		s.addOwn(all, within)
	case len(s.bounds.Namespaces) > 0:
		for _, namespace := range s.bounds.Namespaces {
			s.addOwn(all, partition.ID(namespace))
		}
	default:
		s.addDeclared(all)
		if within == partition.All && !e.follows {
			all[partition.All] = true
		}
		// The home partition is added only when needed. It may be unused, and the user may have no
		// right to see it.
		home := layout.Home()
		if len(all) == 0 || s.scope.Everything || within == partition.All || home == partition.All && !s.scope.OnlyChosen {
			all[home] = true
		}
	}
	return s.bounds.clip(e, all)
}

// addOwn adds a partition, unless a peer surveys it.
func (s *sources) addOwn(all partition.Set, id partition.ID) {
	if e := s.endpoint; e.owners[id] == e || !e.follows && !e.ceded[id] {
		all[id] = true
	}
}

func (s *sources) addNamed(all partition.Set) {
	e, layout := s.endpoint, s.backend.Layout
	for _, address := range e.asked {
		all[layout.Of(address.Name)] = true
	}
	for _, entry := range e.Entries {
		if slices.Contains(e.askedGroups, entry.Key) {
			all[layout.OfEntry(entry)] = true
		}
	}
}

// addDeclared adds the partitions of the entries and of the state's open holds.
func (s *sources) addDeclared(all partition.Set) {
	e, layout := s.endpoint, s.backend.Layout
	for _, entry := range e.Entries {
		all[layout.OfEntry(entry)] = true
	}
	s.leftToPeers = partition.Set{}
	for _, row := range s.rows {
		if row.Endpoint != s.backend.Info.Endpoint || !rules.IsOpen(row.Record) {
			continue
		}
		// The target that a hold was placed through may have been renamed since.
		servesIt := func(sibling *Endpoint) bool { return sibling.serves(row.Target) }
		if slices.ContainsFunc(e.peers, servesIt) {
			s.leftToPeers[layout.Of(row.Name)] = true
		} else if !slices.ContainsFunc(e.siblings, servesIt) {
			all[layout.Of(row.Name)] = true
		}
	}
}

// seeksHolds reports whether the survey looks for holds beyond its partitions.
func (s *sources) seeksHolds() bool {
	narrowed := s.endpoint.named() || s.scope.OnlyChosen || s.scope.Everything || s.scope.Match != nil || s.scope.Namespace != "" || len(s.bounds.Namespaces) > 0
	return s.backend.Layout.Divided() && !narrowed && !s.endpoint.follows && !s.survey.Partitions[partition.All]
}

func (s *sources) observe(ctx context.Context) {
	found := s.survey
	names := found.Partitions.Names()
	if s.seeksHolds() {
		names = append(names, drivers.WhereverHeld)
	}
	found.Watched = names
	snapshot, err := backend.Ask(ctx, s.backend, func(ctx context.Context) (drivers.Snapshot, error) { return s.backend.Driver.Observe(ctx, names) })
	denied, inPart := errors.AsType[*drivers.DeniedError](err)
	if err != nil && (!inPart || len(snapshot.Searched) == 0) {
		found.Unreachable = err
		return
	}
	if inPart {
		found.Denied = denied.Namespaces
	}
	s.snapshot, s.boards = snapshot, backend.Boards(snapshot.Notes)
	s.noteCoverage()
	if inPart {
		return
	}
	found.listed = make([]string, 0, len(snapshot.Sandboxes))
	for _, sb := range snapshot.Sandboxes {
		found.listed = append(found.listed, sb.Name)
		if sb.Alias != "" {
			found.listed = append(found.listed, sb.Alias)
		}
	}
}

// noteCoverage works out, from what the engine has searched, what the survey has seen.
func (s *sources) noteCoverage() {
	found, layout := s.survey, s.backend.Layout
	s.searched = partition.Set{}
	for _, namespace := range s.snapshot.Searched {
		s.searched[partition.ID(namespace)] = true
	}
	if s.snapshot.Searched == nil {
		s.searched = maps.Clone(found.Partitions)
		s.searched[layout.Home()] = true
	}
	s.alsoListed = partition.Set{layout.Home(): layout.Home() != partition.All && s.searched.Has(layout.Home())}
	for _, r := range s.snapshot.Markers {
		if s.snapshot.Searched != nil && rules.IsOpen(r) {
			s.alsoListed[layout.Of(r.Name)] = true
		}
	}

	// Watch every partition that was listed, but none that is forbidden.
	watched, answered := partition.Set{}, partition.Set{}
	for _, set := range []partition.Set{s.searched, found.Partitions, s.alsoListed} {
		for id, in := range set {
			if in && s.searched.Has(id) && (found.Partitions.Has(id) || s.seeksHolds()) {
				answered[id] = true
			}
			if in && s.searched.Has(id) && s.listed(id) {
				watched[id] = true
			}
		}
	}
	found.Searched = answered.Namespaces()
	if s.searched[partition.All] && found.Partitions[partition.All] {
		watched = found.Partitions
	}
	found.Watched = watched.Names()
	if s.seeksHolds() {
		found.Watched = append(found.Watched, drivers.WhereverHeld)
	}
}

// listed reports whether the survey has asked for, or got, all sandboxes of the partition.
func (s *sources) listed(id partition.ID) bool {
	return s.survey.Partitions.Has(id) || s.alsoListed[id]
}

// blindness returns why the survey could not see a partition that it asked for, or nil.
func (s *sources) blindness(id partition.ID) error {
	found := s.survey
	switch {
	case found.Unreachable != nil:
		return found.Unreachable
	case found.Denied[string(id)] != nil:
		return found.Denied[string(id)]
	case !s.searched.Has(id):
		return found.Denied[schema.AllNamespaces]
	}
	return nil
}

// takesIn reports whether this survey is responsible for a sandbox, given the sandbox's partition.
func (s *sources) takesIn(f *rules.Facts) bool {
	e, id := s.endpoint, s.backend.Layout.Of(f.Seen.Name)
	within := s.scope.partition()
	switch {
	case !s.backend.Layout.Divided(), e.named():
		return true
	case within != "" && !within.Includes(id), e.ceded[id]:
		return false
	case s.survey.Partitions[id], id == s.backend.Layout.Home():
		return true
	case s.leftToPeers[id]:
		return e.owners[id] == e
	}
	return s.survey.Partitions[partition.All] || slices.ContainsFunc(f.Holds, rules.IsOpen)
}

// Denials returns a problem for the namespaces that the survey had to see, but was forbidden to.
func (s *Survey) Denials() []report.Problem {
	if len(s.Denied) == 0 {
		return nil
	}
	namespaces := slices.Sorted(maps.Keys(s.Denied))
	where := report.Search{Target: s.Endpoint.Target(), Namespaces: namespaces}.String()
	if namespaces[0] == schema.AllNamespaces {
		where = fmt.Sprintf("the namespaces of target %s other than %s", s.Endpoint.Target(), strings.Join(s.Searched, ", "))
	}
	return []report.Problem{*report.Problemf(report.CodeUnreachable, "%s cannot be observed: %v", where, s.Denied[namespaces[0]])}
}

// Search says where the survey has looked. It is empty if the engine could not be observed. It is
// also empty with bounds by label, because the survey may have looked somewhere only for the sake
// of sandboxes outside the bounds.
func (s *Survey) Search() []report.Search {
	if s.Unreachable != nil || s.surveyor.Bounds.ByLabel() || len(s.Searched) == 0 && s.Endpoint.Backend.Layout.Divided() {
		return nil
	}
	return []report.Search{{Target: s.Endpoint.Target(), Namespaces: s.Searched}}
}
