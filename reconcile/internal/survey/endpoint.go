package survey

import (
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Endpoint is one engine, as one run sees it. Targets that reach the same place share an Endpoint.
type Endpoint struct {
	Backend *backend.Backend
	Targets []state.Target
	// Recalled is set when the targets come from the state or were discovered, and not from the files.
	Recalled bool
	Entries  []*schema.Sandbox

	traits rules.Traits
	// discovered is set if neither the files nor the state name the endpoint, and it comes only
	// from the settings of the engine's own client.
	discovered bool
	// asked are the sandboxes that the scope names, and askedGroups the groups.
	asked       []schema.Address
	askedGroups []string
	// siblings are the endpoints that reach the same engine with another home partition. owners
	// says which endpoint handles the entries of each partition. borrowed has copies of the
	// siblings' entries.
	siblings []*Endpoint
	owners   owners
	borrowed []*schema.Sandbox
	// adopted has the keys of the Entries that the files declare under a sibling's target, and that
	// were moved here.
	adopted map[string]bool
	// peers are the siblings that are surveyed in the same run, and ceded has the partitions that
	// they handle. follows is set if a peer, and not this endpoint, handles the partitions that
	// nobody owns.
	peers   []*Endpoint
	ceded   partition.Set
	follows bool
}

// Target is the name under which the endpoint is reported.
func (e *Endpoint) Target() string { return e.Targets[0].Name }

// ID identifies the endpoint among those of its run.
func (e *Endpoint) ID() string {
	return fmt.Sprint(e.Target(), " ", e.Backend.Info.Endpoint, " ", e.Backend.Layout.Home())
}

// SamePlace reports whether two endpoints reach one engine, with one home partition.
func (e *Endpoint) SamePlace(other *Endpoint) bool { return e.isAt(other.Backend) }

func (e *Endpoint) isAt(b *backend.Backend) bool {
	return e.Backend.Info.Endpoint == b.Info.Endpoint && e.Backend.Layout.Home() == b.Layout.Home()
}

// Focus returns the endpoint as if a scope had named this one sandbox. It keeps the groups,
// and the entries that may be that sandbox's.
func (e *Endpoint) Focus(name string, mayBe func(*schema.Sandbox) bool) *Endpoint {
	focus := *e
	focus.asked = []schema.Address{{Target: e.Target(), Name: name}}
	focus.Entries = slices.DeleteFunc(slices.Clone(e.Entries), func(entry *schema.Sandbox) bool { return entry.Match == nil && !mayBe(entry) })
	return &focus
}

// EveryEntry returns the entries that can apply to what the endpoint finds: its own and its siblings'.
func (e *Endpoint) EveryEntry() []*schema.Sandbox { return slices.Concat(e.Entries, e.borrowed) }

func traitsOf(b *backend.Backend) rules.Traits {
	traits := rules.Traits{
		Creates: backend.Can[drivers.Creator](b), Freezes: backend.Can[drivers.Freezer](b), MarkersOutlive: b.Info.MarkersOutlive,
		Notes: backend.Can[drivers.Noter](b),
	}
	if configurer, ok := drivers.As[drivers.Configurer](b.Driver); ok {
		traits.Diff = configurer.Diff
	}
	return traits
}

// newFacts returns the facts of a sandbox of which only an observation is known.
func (e *Endpoint) newFacts(sb drivers.Sandbox) *rules.Facts {
	return &rules.Facts{Address: schema.Address{Target: e.Target(), Name: sb.Name}, Endpoint: e.Backend.Info.Endpoint, Backend: e.traits, Seen: sb}
}

func (e *Endpoint) serves(target string) bool {
	return slices.ContainsFunc(e.Targets, func(t state.Target) bool { return t.Name == target })
}

// named reports whether the scope names a sandbox or a group here.
func (e *Endpoint) named() bool { return len(e.asked)+len(e.askedGroups) > 0 }
