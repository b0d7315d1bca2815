package survey

import (
	"slices"

	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/schema"
)

// sharePartitions handles targets that reach the same engine with different home partitions. They
// stay separate endpoints, because their credentials may differ. But each partition gets one owner,
// which takes all entries and names for that partition. Otherwise each endpoint would act there
// without knowing the other's entries. The other endpoints borrow copies of those entries, in case
// their scope leads them to that partition too.
func sharePartitions(endpoints []*Endpoint) {
	byPlace := map[string][]*Endpoint{}
	for _, e := range endpoints {
		if e.Backend.Broken == nil {
			byPlace[e.Backend.Info.Endpoint] = append(byPlace[e.Backend.Info.Endpoint], e)
		}
	}
	for _, siblings := range byPlace {
		if len(siblings) == 1 {
			continue
		}
		owners := owners{}
		for _, e := range siblings {
			e.adopted = map[string]bool{}
		}
		for _, e := range siblings {
			owners.claim(e.Backend.Layout.Home(), e)
			e.Entries = slices.DeleteFunc(e.Entries, func(entry *schema.Sandbox) bool { return owners.takeEntry(e, entry) })
		}
		for _, e := range siblings {
			e.asked = slices.DeleteFunc(e.asked, func(address schema.Address) bool { return owners.takeAsked(e, address) })
			e.siblings = slices.DeleteFunc(slices.Clone(siblings), func(other *Endpoint) bool { return other == e })
			e.owners = owners
			for _, sibling := range e.siblings {
				for _, entry := range sibling.Entries {
					borrowed := sibling.Backend.Layout.SpellOut(*entry)
					borrowed.Address.Target = e.Target()
					e.borrowed = append(e.borrowed, borrowed)
				}
			}
		}
	}
}

// cedePartitions makes the siblings of one run leave each other's partitions alone. A partition
// that nobody owns goes to the sibling that spans all partitions, or else to the first sibling.
func cedePartitions(inScope []*Endpoint) {
	for i, e := range inScope {
		e.peers = slices.DeleteFunc(slices.Clone(e.siblings), func(sibling *Endpoint) bool { return !slices.Contains(inScope, sibling) })
		e.ceded = partition.Set{}
		for id, owner := range e.owners {
			e.ceded[id] = slices.Contains(e.peers, owner)
		}
		isFirst := !slices.ContainsFunc(inScope[:i], func(earlier *Endpoint) bool { return slices.Contains(e.peers, earlier) })
		e.follows = e.ceded[partition.All] || !isFirst && e.owners[partition.All] != e
	}
}

// owners gives each partition to the first endpoint that claims it.
type owners map[partition.ID]*Endpoint

func (o owners) claim(id partition.ID, e *Endpoint) (owner *Endpoint) {
	if o[id] == nil {
		o[id] = e
	}
	return o[id]
}

// takeEntry moves the entry to its partition's owner, and reports whether that is another endpoint.
func (o owners) takeEntry(from *Endpoint, entry *schema.Sandbox) bool {
	owner := o.claim(from.Backend.Layout.OfEntry(entry), from)
	if owner == from {
		return false
	}
	moved := from.Backend.Layout.SpellOut(*entry)
	moved.Address.Target = owner.Target()
	owner.Entries, owner.adopted[entry.Key] = append(owner.Entries, moved), true
	if i := slices.Index(from.askedGroups, entry.Key); i >= 0 {
		from.askedGroups = slices.Delete(from.askedGroups, i, i+1)
		owner.askedGroups = append(owner.askedGroups, entry.Key)
	}
	return true
}

// takeAsked does the same for a sandbox that the scope names.
func (o owners) takeAsked(from *Endpoint, address schema.Address) bool {
	owner := o.claim(from.Backend.Layout.Of(address.Name), from)
	if owner != from {
		owner.asked = append(owner.asked, schema.Address{Target: owner.Target(), Name: from.Backend.Layout.Qualify(address.Name)})
	}
	return owner != from
}
