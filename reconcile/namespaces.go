package reconcile

import (
	"path"
	"slices"

	"github.com/sandhold/sandhold/schema"
)

// divideNamespaces is for targets that reach one cluster with different default namespaces.
// They stay separate sites, since their credentials may differ. But all that is declared or
// asked of one namespace goes to one of them, or each would act without the other's entries.
// With cede set, the others then leave that namespace alone.
func divideNamespaces(sites []*site, cede bool) {
	clusters := map[string][]*site{}
	for _, s := range sites {
		if s.broken == nil {
			clusters[s.Endpoint] = append(clusters[s.Endpoint], s)
		}
	}
	for _, cluster := range clusters {
		if len(cluster) == 1 {
			continue
		}
		owners := namespaceOwners{}
		for _, s := range cluster {
			owners.claim(s.namespace(""), s)
			s.entries = slices.DeleteFunc(s.entries, func(entry *schema.Sandbox) bool { return owners.takeEntry(s, *entry) })
		}
		for _, s := range cluster {
			s.asked = slices.DeleteFunc(s.asked, func(address schema.Address) bool { return owners.takeAsked(s, address) })
			s.ceded = map[string]bool{}
			for namespace, owner := range owners {
				s.ceded[namespace] = cede && owner != s
			}
			for _, other := range cluster {
				if other != s {
					s.siblings = append(s.siblings, other)
				}
			}
		}
	}
}

// namespaceOwners gives each namespace to the first site that claims it.
type namespaceOwners map[string]*site

func (o namespaceOwners) claim(namespace string, s *site) (owner *site) {
	if o[namespace] == nil {
		o[namespace] = s
	}
	return o[namespace]
}

// takeEntry gives the owner a copy of the entry with its namespace spelled out, unless from is the owner.
func (o namespaceOwners) takeEntry(from *site, entry schema.Sandbox) bool {
	var namespace string
	if entry.Match != nil {
		namespace = from.namespace(entry.Match.Namespace)
		entry.Match = &schema.Match{Labels: entry.Match.Labels, Image: entry.Match.Image, Namespace: namespace}
	} else {
		entry.Address.Name = from.qualify(entry.Address.Name)
		namespace = path.Dir(entry.Address.Name)
	}
	owner := o.claim(namespace, from)
	if owner == from {
		return false
	}
	entry.Address.Target = owner.target()
	owner.entries = append(owner.entries, &entry)
	if i := slices.Index(from.groups, entry.Key); i >= 0 {
		from.groups, owner.groups = slices.Delete(from.groups, i, i+1), append(owner.groups, entry.Key)
	}
	return true
}

func (o namespaceOwners) takeAsked(from *site, address schema.Address) bool {
	name := from.qualify(address.Name)
	owner := o.claim(path.Dir(name), from)
	if owner != from {
		owner.asked = append(owner.asked, schema.Address{Target: owner.target(), Name: name})
	}
	return owner != from
}
