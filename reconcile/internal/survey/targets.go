package survey

import (
	"context"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// readTargets learns which targets the state remembers.
func (r *resolver) readTargets(ctx context.Context) (err error) {
	if r.remembered == nil {
		r.remembered, err = journal.Read(context.WithoutCancel(ctx), r.surveyor.Store, (*state.Tx).Targets)
	}
	return err
}

// targetNames returns the names of the files' targets and, if asked, of the remembered ones.
func (r *resolver) targetNames(remembered bool) []string {
	names := slices.Collect(maps.Keys(r.desired.Targets))
	for _, entry := range r.desired.Sandboxes {
		names = append(names, entry.Address.Target)
	}
	if remembered {
		for _, t := range r.remembered {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// findTarget finds a target in the files, else in the state, else among the defaults.
func (r *resolver) findTarget(name string) (*Endpoint, error) {
	target, declared := r.desired.Targets[name]
	fallback, isDefault := schema.Desired{}.Target(name)
	i := slices.IndexFunc(r.remembered, func(t state.Target) bool { return t.Name == name })
	switch {
	case declared && (target.Driver != "" || i < 0):
		return r.addAllowed(name, target, "")
	case isDefault && !declared && (r.soundFiles() || i < 0 || r.remembered[i].Target == fallback):
		return r.addAllowed(name, fallback, "") // It follows the environment, as the engine's own client would.
	case i >= 0:
		return r.addAllowed(name, r.remembered[i].Target, r.remembered[i].Endpoint)
	}
	near := &nearest{word: name}
	for _, other := range append(r.targetNames(true), kinds.Names()...) {
		near.consider(other, other)
	}
	return nil, noSuchTarget(name, near.String())
}

func noSuchTarget(name, suggestion string) error {
	return report.Problemf(report.CodeNotFound, "no target is named %q, in the files or in the state%s", name, suggestion)
}

// addAllowed is add for a target that a scope or the files name, whose driver must be allowed.
func (r *resolver) addAllowed(name string, target schema.Target, pinned string) (*Endpoint, error) {
	if err := r.checkDriver(target); err != nil {
		return nil, report.Problemf(report.CodeInvalid, "target %q cannot be used: %v", name, err)
	}
	return r.add(name, target, pinned), nil
}

// checkDriver fails if the target's driver is not allowed. A target without a driver comes from
// broken files. It passes this check, and fails later when it is opened.
func (r *resolver) checkDriver(target schema.Target) error {
	if target.Driver == "" {
		return nil
	}
	return kinds.CheckAllowed(target.Driver, r.surveyor.Drivers)
}

// add returns the target's endpoint, and creates it if necessary. For a remembered target, pinned
// is the endpoint that it had. The target then gets that endpoint, even if the environment now
// points elsewhere.
func (r *resolver) add(name string, target schema.Target, pinned string) *Endpoint {
	b := r.surveyor.Backends.Get(target)
	if pinned != "" && b.Info.Endpoint != pinned {
		direct := target
		direct.Host, direct.Context = pinned, ""
		b = r.surveyor.Backends.Get(direct)
	}
	if b.Broken != nil {
		b.Info.Endpoint = pinned
		i := slices.IndexFunc(r.remembered, func(t state.Target) bool { return t.Name == name && t.Target == target })
		if i >= 0 && pinned == "" {
			b.Info.Endpoint = r.remembered[i].Endpoint
		}
	}
	i := slices.IndexFunc(r.endpoints, func(e *Endpoint) bool {
		return e.isAt(b) && (b.Broken == nil && e.Backend.Broken == nil || e.serves(name))
	})
	if i < 0 {
		i = len(r.endpoints)
		r.endpoints = append(r.endpoints, &Endpoint{Backend: b, Recalled: pinned != "", traits: traitsOf(b)})
	}
	e := r.endpoints[i]
	if !e.serves(name) && (e.Recalled || pinned == "") {
		e.Targets = append(e.Targets, state.Target{Name: name, Endpoint: b.Info.Endpoint, Target: target})
	}
	return e
}
