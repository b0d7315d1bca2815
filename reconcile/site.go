package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Scope says which sandboxes an operation is for. The zero value is all that the files
// declare, and all that are held on the targets that they use. With no files, or broken
// ones, it also takes in the targets that the state remembers.
type Scope struct {
	// Names are keys from the files, or addresses.
	Names []string
	// Labels, if set, chooses among the files' entries by their labels.
	Labels func(map[string]string) bool
	// Targets are used in place of those of the files.
	Targets []string
	// Match, if set, chooses among all sandboxes on the targets, declared or not.
	Match *schema.Match

	// recall adds the targets on which the state has such a hold.
	recall func(schema.Hold) bool
	// everything chooses every sandbox, declared or not.
	everything bool
}

// site is one back end's part in one run. Targets that reach the same place share a site.
type site struct {
	*backend
	targets []state.Target
	// recalled is set when the targets come from the state, so there is nothing to remember.
	recalled bool
	entries  []*schema.Sandbox
	// asked are the sandboxes that the scope names, and groups the keys with a match.
	asked  []schema.Address
	groups []string
	// siblings are the other sites at this endpoint, and ceded the namespaces that are theirs.
	siblings []*site
	ceded    map[string]bool
}

func (s *site) target() string { return s.targets[0].Name }

func (s *site) serves(target string) bool {
	return slices.ContainsFunc(s.targets, func(t state.Target) bool { return t.Name == target })
}

// atlas finds the sites of a run.
type atlas struct {
	*Reconciler
	desired    schema.Desired
	remembered []state.Target
	sites      []*site
	byKey      map[string]*schema.Sandbox // made on first use
}

// locate returns the sites in scope. A name that it cannot place is an error that keeps
// none of the others from being returned.
func (r *Reconciler) locate(ctx context.Context, desired schema.Desired, scope Scope) ([]*site, error) {
	ctx = context.WithoutCancel(ctx) // See survey.
	remembered, err := read(ctx, r.store, (*state.Tx).Targets)
	if err != nil {
		return nil, err
	}
	a := &atlas{Reconciler: r, desired: desired, remembered: remembered}
	var unknown []error
	for _, name := range scope.Names {
		unknown = append(unknown, a.ask(ctx, name))
	}
	for _, name := range scope.Targets {
		_, err := a.byName(name)
		unknown = append(unknown, err)
	}
	everywhere := len(scope.Names)+len(scope.Targets) == 0
	wanted := len(a.sites)

	// Every target of the files is opened, since any may be another name for a wanted site.
	byTarget := map[string]*site{}
	for _, name := range slices.Sorted(maps.Keys(desired.Targets)) {
		byTarget[name] = a.add(name, desired.Targets[name], "")
	}
	for i := range desired.Sandboxes {
		entry := &desired.Sandboxes[i]
		name := entry.Address.Target
		if target, ok := desired.Target(name); ok && byTarget[name] == nil {
			byTarget[name] = a.add(name, target, "")
		}
		if s := byTarget[name]; s != nil {
			s.entries = append(s.entries, entry)
		}
	}
	if everywhere {
		if err := a.recall(ctx, scope.recall); err != nil {
			return nil, err
		}
	}
	divideNamespaces(a.sites, everywhere)
	var sites []*site
	for i, s := range a.sites {
		if everywhere || len(s.asked)+len(s.groups) > 0 || i < wanted && len(scope.Names) == 0 {
			sites = append(sites, s)
		}
	}
	return sites, errors.Join(unknown...)
}

// recall adds the remembered targets that have such a hold or, without sound files, all of them.
func (a *atlas) recall(ctx context.Context, such func(schema.Hold) bool) (err error) {
	var holds []state.Hold
	if such != nil {
		holds, err = read(ctx, a.store, (*state.Tx).Holds)
	}
	for _, t := range a.remembered {
		has := func(h state.Hold) bool { return such(h.Hold) && h.Endpoint == t.Endpoint && h.Target == t.Name }
		if !a.sound() || slices.ContainsFunc(holds, has) {
			a.add(t.Name, t.Target, t.Endpoint)
		}
	}
	return err
}

// sound reports whether there are files, and they can be trusted to be whole.
func (a *atlas) sound() bool {
	return a.desired.Err == nil && len(a.desired.Sandboxes)+len(a.desired.Targets) > 0
}

// ask resolves a key or an address: by the files if they have it, else by the state.
func (a *atlas) ask(ctx context.Context, name string) error {
	if strings.Contains(name, "/") && a.entry(name) == nil {
		address, err := schema.ParseAddress(name)
		if err != nil {
			return problem(CodeInvalid, "%v", err)
		}
		s, err := a.byName(address.Target)
		if err == nil {
			s.asked = append(s.asked, address)
		}
		return err
	}

	entry := a.entry(name)
	if entry == nil && !a.sound() {
		keys, err := read(ctx, a.store, func(tx *state.Tx) ([]state.Key, error) { return tx.Keys(name) })
		if err != nil {
			return err
		}
		for _, t := range a.remembered {
			if len(keys) == 1 && keys[0].Key == name && t.Name == keys[0].Target && t.Endpoint == keys[0].Endpoint {
				s := a.add(t.Name, t.Target, t.Endpoint)
				s.asked = append(s.asked, keys[0].Address)
				s.entries = append(s.entries, &schema.Sandbox{Key: name, Address: keys[0].Address})
				return nil
			}
		}
	}
	if entry == nil {
		return problem(CodeNotFound, "no sandbox has the key %q%s; for one that is not in the files, write TARGET/NAME", name, a.suggest(name))
	}
	s, err := a.byName(entry.Address.Target)
	switch {
	case err != nil:
		return err
	case entry.Match != nil:
		s.groups = append(s.groups, name)
	default:
		s.asked = append(s.asked, entry.Address)
	}
	return nil
}

func (a *atlas) entry(key string) *schema.Sandbox {
	if a.byKey == nil {
		a.byKey = make(map[string]*schema.Sandbox, len(a.desired.Sandboxes))
		for i, entry := range a.desired.Sandboxes {
			a.byKey[entry.Key] = &a.desired.Sandboxes[i]
		}
	}
	return a.byKey[key]
}

func (a *atlas) suggest(name string) string {
	for _, entry := range a.desired.Sandboxes {
		if entry.Key != name && levenshtein.ComputeDistance(strings.ToLower(entry.Key), strings.ToLower(name)) <= 2 {
			return fmt.Sprintf(" (did you mean %q?)", entry.Key)
		}
	}
	return ""
}

// byName finds a target in the files, else in the state, else among the defaults.
func (a *atlas) byName(name string) (*site, error) {
	target, declared := a.desired.Targets[name]
	fallback, isDefault := schema.Desired{}.Target(name)
	i := slices.IndexFunc(a.remembered, func(t state.Target) bool { return t.Name == name })
	switch {
	case declared && (target.Driver != "" || i < 0):
		return a.add(name, target, ""), nil
	case isDefault && !declared && (a.sound() || i < 0 || a.remembered[i].Target == fallback):
		return a.add(name, fallback, ""), nil // It follows the environment, as the engine's own client would.
	case i >= 0:
		return a.add(name, a.remembered[i].Target, a.remembered[i].Endpoint), nil
	}
	return nil, problem(CodeNotFound, "no target is named %q, in the files or in the state", name)
}

// add returns the target's site. A remembered target passes the endpoint that it had, and
// gets that one even if the environment has since come to point elsewhere.
func (a *atlas) add(name string, target schema.Target, endpoint string) *site {
	b := a.backend(target)
	if endpoint != "" && b.Endpoint != endpoint {
		b = a.backend(schema.Target{Driver: target.Driver, Host: endpoint, Namespace: target.Namespace})
	}
	if b.broken != nil {
		b.Endpoint = endpoint
		if i := slices.IndexFunc(a.remembered, func(t state.Target) bool { return t.Name == name && t.Target == target }); i >= 0 && endpoint == "" {
			b.Endpoint = a.remembered[i].Endpoint
		}
	}
	i := slices.IndexFunc(a.sites, func(s *site) bool {
		return s.Endpoint == b.Endpoint && s.namespace("") == b.namespace("") && (b.broken == nil && s.broken == nil || s.serves(name))
	})
	if i < 0 {
		i, a.sites = len(a.sites), append(a.sites, &site{backend: b, recalled: endpoint != ""})
	}
	s := a.sites[i]
	if !s.serves(name) && (s.recalled || endpoint == "") {
		s.targets = append(s.targets, state.Target{Name: name, Endpoint: b.Endpoint, Target: target})
	}
	return s
}

func (r *Reconciler) backend(target schema.Target) *backend {
	b := &backend{timeout: r.config.Timeouts.Call}
	if b.driver, b.broken = r.pool.get(target); b.broken == nil {
		b.Info = b.driver.Info()
	}
	return b
}
