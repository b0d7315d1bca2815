package survey

import (
	"maps"
	"path"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// Bounds say which sandboxes a [Surveyor] may find. Package reconcile explains the fields.
//
// Every operation learns of sandboxes from a survey, so this file confines them all. A survey first
// joins everything that it sees, as it would without bounds. It then drops whatever is outside the
// bounds.
type Bounds struct {
	Target     string
	Namespaces []string
	Labels     map[string]string
}

// Confines reports whether anything can be outside the bounds.
func (b Bounds) Confines() bool { return b.Target != "" || len(b.Namespaces) > 0 || b.ByLabel() }

// ByLabel reports whether only a look at a sandbox can show that it is within the bounds.
func (b Bounds) ByLabel() bool { return len(b.Labels) > 0 }

func (b Bounds) hasTarget(name string) bool { return b.Target == "" || b.Target == name }

func (b Bounds) hasEndpoint(e *Endpoint) bool {
	divided := e.Backend.Layout.Divided()
	if e.Backend.Broken != nil {
		kind, _ := kinds.Find(e.Targets[0].Driver)
		divided = kind.Takes("namespace")
	}
	return (b.Target == "" || e.serves(b.Target)) && (len(b.Namespaces) == 0 || divided)
}

// hasPartition reports whether a partition is within the bounds. If the bounds name a target, the
// namespaces of other targets on the same cluster are outside.
func (b Bounds) hasPartition(e *Endpoint, id partition.ID) bool {
	ownedByOther := id != partition.All && e.owners[id] != nil && e.owners[id] != e
	return (len(b.Namespaces) == 0 || slices.Contains(b.Namespaces, string(id))) && (b.Target == "" || !ownedByOther)
}

// hasPlace reports whether a sandbox with this address and key is within the bounds, its labels aside.
func (b Bounds) hasPlace(e *Endpoint, address schema.Address, key string) bool {
	return b.hasTarget(address.Target) && (b.Target == "" || !e.adopted[key]) && b.hasPartition(e, e.Backend.Layout.Of(address.Name))
}

// surelyHas reports whether a sandbox's full name alone shows that it is within the bounds. It is
// used before the sandbox's endpoint is open.
func (b Bounds) surelyHas(name string) bool {
	return !b.ByLabel() && (len(b.Namespaces) == 0 || slices.Contains(b.Namespaces, path.Dir(name)))
}

// hasSeen checks the sandbox's partition and labels, which is the part of has that needs no files.
// A sandbox that was not seen has no labels.
func (b Bounds) hasSeen(e *Endpoint, sb drivers.Sandbox) bool {
	return b.hasPartition(e, e.Backend.Layout.Of(sb.Name)) && hasAll(sb.Labels, b.Labels)
}

func (b Bounds) has(e *Endpoint, f *rules.Facts) bool {
	return !b.Confines() || b.hasPlace(e, f.Address, f.Declared.Key) && b.hasSeen(e, f.Seen)
}

// clip returns those of the partitions that are within the bounds.
func (b Bounds) clip(e *Endpoint, all partition.Set) partition.Set {
	if all[partition.All] {
		for _, namespace := range b.Namespaces {
			all[partition.ID(namespace)] = true
		}
	}
	maps.DeleteFunc(all, func(id partition.ID, _ bool) bool { return !b.hasPartition(e, id) })
	return all
}

func (s *sources) within(f *rules.Facts) bool { return s.bounds.has(s.endpoint, f) }

// confine removes from the survey every sandbox outside the bounds, and everything that would reveal one.
func (s *sources) confine() {
	found, e, b := s.survey, s.endpoint, s.bounds
	if !b.Confines() {
		return
	}
	for _, f := range found.Facts {
		if f.OutOfBounds = !s.within(f) || leavesNoTrace(f) || b.ByLabel() && found.Unreachable != nil; f.OutOfBounds {
			f.Selected = false
			protectSharedHolds(f)
		} else if b.ByLabel() {
			f.Gone = nil // The labels of the sandboxes that are gone are unknown.
		}
	}
	found.Facts = slices.DeleteFunc(found.Facts, func(f *rules.Facts) bool { return f.OutOfBounds })
	found.quarries = s.quarries()
	found.Deployed = slices.DeleteFunc(found.Deployed, func(sb drivers.Sandbox) bool { return !b.hasSeen(e, sb) })
	found.Searched = slices.DeleteFunc(found.Searched, func(namespace string) bool { return !b.hasPartition(e, partition.ID(namespace)) })
	found.Denied = maps.Clone(found.Denied)
	maps.DeleteFunc(found.Denied, func(namespace string, _ error) bool { return !b.hasPartition(e, partition.ID(namespace)) })
	if !b.ByLabel() {
		return
	}
	// The survey may have looked in a namespace only because of sandboxes with other labels. So a
	// forbidden namespace counts only if the caller asked for it.
	wasSent := s.scope.Namespace != "" || s.scope.Match != nil || len(b.Namespaces) > 0
	found.incomplete = !e.named() && (found.Unreachable != nil || len(found.Denied) > 0 && wasSent)
	found.Denied, found.Searched = nil, nil
}

// leavesNoTrace reports whether the facts are only of a name that was asked for, and of which
// nothing is known. Such a name gets the same answer as one outside the bounds.
func leavesNoTrace(f *rules.Facts) bool {
	return f.Seen.Phase == schema.Missing && !f.InFiles() && len(f.Holds)+len(f.Intents) == 0 && f.LastAction == ""
}

// protectSharedHolds is for a held sandbox outside the bounds that was renamed, and whose old name
// another sandbox has taken. Until the outside sandbox has a hold under its new name, releasing the
// other would release both. So this gives the other sandbox an anonymous namesake, which makes the
// rules refuse that release.
func protectSharedHolds(outside *rules.Facts) {
	for _, hold := range outside.Holds {
		isOwnCopy := func(r schema.Record) bool { return r.ID == hold.ID && r.Name == outside.Seen.Name }
		if slices.ContainsFunc(outside.Holds, isOwnCopy) {
			continue
		}
		for _, heir := range outside.Namesakes {
			if hasName(heir.Seen, hold.Name) {
				heir.Namesakes = append(heir.Namesakes, &rules.Facts{OutOfBounds: true, Seen: drivers.Sandbox{Ref: drivers.Ref{Name: hold.Name}}})
			}
		}
	}
}
