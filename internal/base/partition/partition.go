// Package partition is for back ends that are listed a part at a time. On Kubernetes a
// partition is a namespace. Any other back end is one partition.
package partition

import (
	"path"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// ID names a partition of one back end.
type ID string

// whole is the one partition of a back end that has no namespaces.
const whole ID = "."

// Layout is how one driver's names fall into partitions.
type Layout struct{ qualifier drivers.Qualifier }

// LayoutOf returns the driver's layout. The driver may be nil.
func LayoutOf(driver drivers.Driver) Layout {
	qualifier, _ := drivers.As[drivers.Qualifier](driver)
	return Layout{qualifier}
}

// Qualify returns a name as the driver reports it.
func (l Layout) Qualify(name string) string {
	if l.qualifier == nil {
		return name
	}
	return l.qualifier.Qualify(name)
}

// Of returns the partition that has the named sandbox.
func (l Layout) Of(name string) ID { return ID(path.Dir(l.Qualify(name))) }

// Home returns the partition of a name that does not spell one out.
func (l Layout) Home() ID { return l.Of("name") }

// OfMatch returns the partition that a match looks in.
func (l Layout) OfMatch(m schema.Match) ID { return l.Of(path.Join(m.Namespace, "name")) }

// OfEntry returns the partition that an entry of the files is about.
func (l Layout) OfEntry(entry *schema.Sandbox) ID {
	if entry.Match != nil {
		return l.OfMatch(*entry.Match)
	}
	return l.Of(entry.Address.Name)
}

// SpellOut returns the entry in a form that means the same under any home partition.
func (l Layout) SpellOut(entry schema.Sandbox) *schema.Sandbox {
	if entry.Match == nil {
		entry.Address.Name = l.Qualify(entry.Address.Name)
		return &entry
	}
	match := *entry.Match
	match.Namespace = string(l.OfMatch(match))
	entry.Match = &match
	return &entry
}

// Set is some of a back end's partitions.
type Set map[ID]bool

// Names returns the set as the names that [drivers.Driver.Observe] takes.
func (s Set) Names() (names []string) {
	for id := range s {
		if id != whole {
			names = append(names, string(id)+"/")
		}
	}
	slices.Sort(names)
	return names
}
