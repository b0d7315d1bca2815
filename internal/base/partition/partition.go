// Package partition helps with engines that are listed one part at a time. On Kubernetes a partition is a
// namespace. Any other engine has a single partition.
package partition

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// ID names a partition of one engine.
type ID string

const (
	// whole is the one partition of an engine that has no namespaces.
	whole ID = "."
	// All stands for every partition of an engine that has namespaces.
	All ID = schema.AllNamespaces
)

var namespaceSyntax = regexp.MustCompile(`^(\*|[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$`)

// CheckNamespace accepts the name of a namespace, "*" for all of them, and "" for no choice.
func CheckNamespace(name string) error {
	if !namespaceSyntax.MatchString(name) {
		return fmt.Errorf("%.80q is not a namespace: use up to 63 of a-z, 0-9 and '-'", name)
	}
	return nil
}

// Includes reports whether other is id, or a part of it.
func (id ID) Includes(other ID) bool { return id == other || id == All }

// Layout says which partition each of a driver's names belongs to.
type Layout struct{ qualifier drivers.Qualifier }

// LayoutOf returns the driver's layout. The driver may be nil.
func LayoutOf(driver drivers.Driver) Layout {
	qualifier, _ := drivers.As[drivers.Qualifier](driver)
	return Layout{qualifier}
}

// Divided reports whether the engine has namespaces.
func (l Layout) Divided() bool { return l.Home() != whole }

// Qualify returns a name as the driver reports it.
func (l Layout) Qualify(name string) string {
	if l.qualifier == nil {
		return name
	}
	return l.qualifier.Qualify(name)
}

// Of returns the partition that has the named sandbox.
func (l Layout) Of(name string) ID { return ID(path.Dir(l.Qualify(name))) }

// Home returns the default partition, which has the names that include no namespace.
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

// SpellOut returns the entry with its partition written out, so that it no longer depends on the default
// partition.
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

// Set is some of an engine's partitions.
type Set map[ID]bool

// Has reports whether the set has the partition, or all of them.
func (s Set) Has(id ID) bool { return s[id] || s[All] }

// Namespaces returns the set's namespaces, sorted. It is empty for an engine without namespaces.
func (s Set) Namespaces() (namespaces []string) {
	if s[All] {
		return []string{schema.AllNamespaces}
	}
	for id, in := range s {
		if in && id != whole {
			namespaces = append(namespaces, string(id))
		}
	}
	slices.Sort(namespaces)
	return namespaces
}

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
