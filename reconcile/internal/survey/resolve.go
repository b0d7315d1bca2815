package survey

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// resolver turns the names in a scope into endpoints.
type resolver struct {
	surveyor   Surveyor
	desired    schema.Desired
	remembered []state.Target
	endpoints  []*Endpoint
	byKey      map[string]*schema.Sandbox // made on first use
	// quarries has what each well-formed name of the scope stands for.
	quarries map[string]quarry
}

// Resolve returns the endpoints in scope. A name that it cannot place is an error, and the
// endpoints of the other names are returned all the same.
func (s Surveyor) Resolve(ctx context.Context, desired schema.Desired, scope Scope) ([]*Endpoint, error) {
	return s.resolver(desired).resolve(ctx, scope)
}

func (s Surveyor) resolver(desired schema.Desired) *resolver {
	return &resolver{surveyor: s, desired: desired, quarries: map[string]quarry{}}
}

func (r *resolver) resolve(ctx context.Context, scope Scope) (_ []*Endpoint, err error) {
	ctx = context.WithoutCancel(ctx) // A hold is recorded even after an interrupt.
	if err := scope.check(); err != nil {
		return nil, err
	} else if err := r.readTargets(ctx); err != nil {
		return nil, err
	}
	bounds := r.surveyor.Bounds
	if bounds.Target != "" { // Open the bounds' target first, so that no sibling takes over its entries.
		_, _ = r.findTarget(bounds.Target) // If there is no such target, nothing is within the bounds.
	}
	var unknown []error
	for _, name := range scope.Names {
		unknown = append(unknown, r.ask(ctx, name))
	}
	askedTargets := map[*Endpoint]bool{}
	for _, name := range scope.Targets {
		e, err := r.findTarget(name)
		if bounds.Confines() && (err != nil || !bounds.hasTarget(name) || !bounds.hasEndpoint(e)) {
			e, err = nil, noSuchTarget(name, "")
		}
		askedTargets[e], unknown = true, append(unknown, err)
	}
	if err := r.addFiles(); !bounds.Confines() {
		unknown = append(unknown, err)
	}
	everywhere := len(scope.Names)+len(scope.Targets) == 0
	if everywhere {
		if err := r.recall(ctx, scope.Recall); err != nil {
			return nil, err
		}
		r.discover(scope)
	}
	sharePartitions(r.endpoints)
	var inScope []*Endpoint
	for _, e := range r.endpoints {
		if (everywhere || e.named() || askedTargets[e]) && bounds.hasEndpoint(e) {
			inScope = append(inScope, e)
		}
	}
	inScope, err = keepNamespace(inScope, scope)
	if len(scope.Names) == 0 && scope.Match == nil {
		cedePartitions(inScope)
	}
	return inScope, errors.Join(append(unknown, err)...)
}

// keepNamespace returns the endpoints that can have sandboxes in the scope's namespace.
func keepNamespace(endpoints []*Endpoint, scope Scope) ([]*Endpoint, error) {
	switch {
	case scope.Namespace != "" && len(scope.Names) > 0:
		return nil, report.Problemf(report.CodeInvalid, "a key or an address already says where the sandbox is, so it takes no namespace; leave out -n, or write TARGET/NAMESPACE/NAME")
	case scope.Namespace == "" || scope.partition() == partition.All || len(endpoints) == 0:
		return endpoints, nil
	}
	endpoints = slices.DeleteFunc(endpoints, func(e *Endpoint) bool { return e.Backend.Broken == nil && !e.Backend.Layout.Divided() })
	if len(endpoints) == 0 {
		return nil, report.Problemf(report.CodeInvalid, "none of the targets has namespaces, so nothing is in %s", scope.Namespace)
	}
	return endpoints, nil
}

// addFiles opens every target of the files, since any may be another name for one that is wanted.
func (r *resolver) addFiles() error {
	byTarget := map[string]*Endpoint{}
	var refusals []error
	open := func(name string) {
		target, declared := r.desired.Target(name)
		if _, tried := byTarget[name]; declared && !tried {
			e, err := r.addAllowed(name, target, "")
			byTarget[name] = e
			refusals = append(refusals, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.desired.Targets)) {
		open(name)
	}
	for i := range r.desired.Sandboxes {
		entry := &r.desired.Sandboxes[i]
		open(entry.Address.Target)
		if e := byTarget[entry.Address.Target]; e != nil {
			e.Entries = append(e.Entries, entry)
		}
	}
	return errors.Join(refusals...)
}

// recall adds the remembered targets that have a hold which passes the given test. If the files are
// broken or absent, it adds all remembered targets.
func (r *resolver) recall(ctx context.Context, such func(schema.Hold) bool) (err error) {
	var holds []state.Hold
	if such != nil {
		holds, err = journal.Read(ctx, r.surveyor.Store, (*state.Tx).Holds)
	}
	for _, t := range r.remembered {
		has := func(h state.Hold) bool {
			return such(h.Hold) && h.Endpoint == t.Endpoint && h.Target == t.Name && r.surveyor.Bounds.surelyHas(h.Name)
		}
		if r.checkDriver(t.Target) == nil && (!r.soundFiles() || slices.ContainsFunc(holds, has)) {
			r.add(t.Name, t.Target, t.Endpoint)
		}
	}
	if err == nil && such == nil && !r.soundFiles() && len(r.surveyor.Drivers) > 0 {
		return r.recallHeld(ctx)
	}
	return err
}

// recallHeld adds the remembered targets that have an Active hold, even those whose driver is not
// allowed. That is safe: no entry can lead to such a target, so the run only enforces holds there.
func (r *resolver) recallHeld(ctx context.Context) error {
	holds, err := journal.Read(ctx, r.surveyor.Store, (*state.Tx).OpenHolds)
	for _, t := range r.remembered {
		if slices.ContainsFunc(holds, func(h state.Hold) bool { return h.State == schema.Active && h.Endpoint == t.Endpoint }) {
			r.add(t.Name, t.Target, t.Endpoint)
		}
	}
	return err
}

// soundFiles reports whether there are files, and they have no errors.
func (r *resolver) soundFiles() bool {
	return r.desired.Err == nil && len(r.desired.Sandboxes)+len(r.desired.Targets) > 0
}

// ask resolves a key or an address: by the files if they have it, else by the state.
func (r *resolver) ask(ctx context.Context, name string) error {
	entry := r.entry(name)
	if entry == nil && !strings.Contains(name, "/") {
		return r.askRemembered(ctx, name)
	} else if entry == nil {
		address, err := schema.ParseAddress(name)
		if err != nil {
			return report.Problemf(report.CodeInvalid, "%v", err)
		}
		entry = &schema.Sandbox{Address: address}
	}
	e, err := r.findTarget(entry.Address.Target)
	switch bounds := r.surveyor.Bounds; {
	case bounds.Confines() && (err != nil || bounds.leadsOutside(e, entry)):
		r.quarries[name] = quarry{}
		return nil
	case err != nil:
	case entry.Match != nil:
		e.askedGroups, r.quarries[name] = append(e.askedGroups, name), quarry{group: name}
	case e.Backend.Layout.Of(entry.Address.Name) == partition.All:
		return report.Problemf(report.CodeInvalid, "%s does not say which namespace its sandbox is in: write %s/NAMESPACE/%s",
			name, entry.Address.Target, path.Base(entry.Address.Name))
	default:
		r.askAt(e, name, entry.Address)
	}
	return err
}

func (r *resolver) askAt(e *Endpoint, name string, address schema.Address) {
	e.asked = append(e.asked, address)
	r.quarries[name] = quarry{endpoint: e.Backend.Info.Endpoint, name: e.Backend.Layout.Qualify(address.Name)}
}

// askRemembered resolves a key that the files lack. If they are broken or absent, the state may know it.
func (r *resolver) askRemembered(ctx context.Context, key string) error {
	bounds := r.surveyor.Bounds
	keys, err := r.rememberedKeys(ctx, key)
	if err != nil {
		return err
	}
	for _, t := range r.remembered {
		if len(keys) == 1 && keys[0].Key == key && t.Name == keys[0].Target && t.Endpoint == keys[0].Endpoint {
			e, err := r.addAllowed(t.Name, t.Target, t.Endpoint)
			entry := &schema.Sandbox{Key: key, Address: keys[0].Address}
			if bounds.Confines() && (err != nil || bounds.leadsOutside(e, entry)) {
				break
			} else if err != nil {
				return err
			}
			r.askAt(e, key, entry.Address)
			e.Entries = append(e.Entries, entry)
			return nil
		}
	}
	if bounds.Confines() {
		r.quarries[key] = quarry{}
		return nil
	}
	near := &nearest{word: key}
	near.considerKeys(r.desired)
	// hold takes a bare name, so people also try that name on the commands that end the hold.
	holds, _ := journal.Read(ctx, r.surveyor.Store, (*state.Tx).OpenHolds) // An error costs only the suggestion.
	for _, hold := range holds {
		near.consider(path.Base(hold.Name), hold.Target+"/"+hold.Name)
	}
	return report.Problemf(report.CodeNotFound,
		"no sandbox has the key %q%s; for a sandbox that is not in the files, write TARGET/NAME, as sandhold status shows it", key, near)
}

// rememberedKeys returns what the state remembers of the key. If the files are sound, it returns
// nothing, because only the files count then.
func (r *resolver) rememberedKeys(ctx context.Context, key string) ([]state.Key, error) {
	if r.soundFiles() {
		return nil, nil
	}
	return journal.Read(context.WithoutCancel(ctx), r.surveyor.Store, func(tx *state.Tx) ([]state.Key, error) { return tx.Keys(key) })
}

func (r *resolver) entry(key string) *schema.Sandbox {
	if r.byKey == nil {
		r.byKey = make(map[string]*schema.Sandbox, len(r.desired.Sandboxes))
		for i, entry := range r.desired.Sandboxes {
			r.byKey[entry.Key] = &r.desired.Sandboxes[i]
		}
	}
	return r.byKey[key]
}
