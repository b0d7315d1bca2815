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
// Every operation learns of sandboxes from a survey, so this file confines them all. A survey
// joins all that it sees, as it does without bounds, and then lets go of what is outside.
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

// hasPartition leaves out, for one target, the namespaces of the other targets on its cluster.
func (b Bounds) hasPartition(e *Endpoint, id partition.ID) bool {
	ownedByOther := id != partition.All && e.owners[id] != nil && e.owners[id] != e
	return (len(b.Namespaces) == 0 || slices.Contains(b.Namespaces, string(id))) && (b.Target == "" || !ownedByOther)
}

// hasPlace reports whether a sandbox with this address and key is within the bounds, its labels aside.
func (b Bounds) hasPlace(e *Endpoint, address schema.Address, key string) bool {
	return b.hasTarget(address.Target) && (b.Target == "" || !e.adopted[key]) && b.hasPartition(e, e.Backend.Layout.Of(address.Name))
}

// surelyHas judges a sandbox by its full name alone, for when its endpoint is not open yet.
func (b Bounds) surelyHas(name string) bool {
	return !b.ByLabel() && (len(b.Namespaces) == 0 || slices.Contains(b.Namespaces, path.Dir(name)))
}

// hasSeen is the part of has that needs no files. A sandbox that was not seen has no labels.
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

// confine removes from the survey all that is outside the bounds, and all that tells of it.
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
			f.Gone = nil // Nothing says what labels those had.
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
	// Where the survey went by itself, it may have been led by sandboxes with other labels.
	wasSent := s.scope.Namespace != "" || s.scope.Match != nil || len(b.Namespaces) > 0
	found.incomplete = !e.named() && (found.Unreachable != nil || len(found.Denied) > 0 && wasSent)
	found.Denied, found.Searched = nil, nil
}

// leavesNoTrace reports whether the facts are of nothing but a name that was asked for. That
// name gets the same answer as one outside the bounds.
func leavesNoTrace(f *rules.Facts) bool {
	return f.Seen.Phase == schema.Missing && !f.InFiles() && len(f.Holds)+len(f.Intents) == 0 && f.LastAction == ""
}

// protectSharedHolds is for a held sandbox outside the bounds, whose name another has taken.
// Until it has a hold under its new name, a release of that other would release it too. The
// rules refuse a release that drags a namesake along, so the other is given one.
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
