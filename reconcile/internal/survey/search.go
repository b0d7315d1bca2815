package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/schema"
)

// searchPatience is how long the other engines get to answer once a sandbox fits a clue.
const searchPatience = 2 * time.Second

var errTooSlow = fmt.Errorf("no answer within %s", searchPatience)

// answer is what one endpoint says of a clue.
type answer struct {
	endpoint *Endpoint
	// names has the sandboxes that fit the clue. byName is set if they fit by their name, and not
	// by an ID, a pod or a process.
	names  []string
	byName bool
	err    error
}

// findings are the answers to one clue.
type findings struct {
	// named has the addresses that fit by name, and traced those that fit in another way.
	named, traced []string
	answered      []*Endpoint
	silent        []answer
}

// fits returns the addresses that the clue stands for. A name wins over an ID.
func (f findings) fits() []string {
	if len(f.named) > 0 {
		return f.named
	}
	return f.traced
}

// silence says which targets have not answered. Within bounds it leaves out why, which may name other sandboxes.
func (f findings) silence(confined bool) string {
	var parts []string
	for _, a := range f.silent {
		part := fmt.Sprintf("target %s could not be searched", a.endpoint.Target())
		if !confined {
			part += fmt.Sprintf(" (%v)", a.err)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", and ")
}

// where completes a message that begins "no sandbox has the name", with the places that were searched.
func (f findings) where(within partition.ID) string {
	var targets []string
	for _, e := range f.answered {
		targets = append(targets, e.Target())
	}
	switch inOne := within != "" && within != partition.All; {
	case len(targets) == 0 && within != "":
		return ", since there is no target with namespaces to look at"
	case len(targets) == 0:
		return ", since there is no target to look at; pass -f, or write TARGET/NAME"
	case inOne:
		return fmt.Sprintf(" in the namespace %s of target %s", within, strings.Join(targets, " or "))
	}
	return " on target " + strings.Join(targets, " or ")
}

// search asks the endpoints side by side.
func (f *finder) search(ctx context.Context, endpoints []*Endpoint, c clue) (found findings) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answers := sideBySide(endpoints, func(e *Endpoint) answer {
		a := answer{endpoint: e, err: f.engines.detect(ctx, e)}
		if a.err == nil {
			a.names, a.byName, a.err = f.ask(ctx, e, c)
		}
		if len(a.names) > 0 {
			time.AfterFunc(searchPatience, func() { cancel(errTooSlow) })
		}
		return a
	})
	seen := map[quarry]bool{} // Two targets may reach one cluster.
	for _, a := range answers {
		if a.err == nil {
			found.answered = append(found.answered, a.endpoint)
		} else if !isAbsent(a.endpoint, a.err) {
			found.silent = append(found.silent, a)
		}
		for _, name := range a.names {
			q, address := quarry{endpoint: a.endpoint.Backend.Info.Endpoint, name: name}, a.endpoint.Target()+"/"+name
			switch {
			case seen[q]:
			case a.byName:
				found.named = append(found.named, address)
			default:
				found.traced = append(found.traced, address)
			}
			seen[q] = true
		}
	}
	slices.Sort(found.named)
	slices.Sort(found.traced)
	return found
}

// ask returns the sandboxes within the bounds that fit the clue. If any sandbox fits by name, it
// returns only those that do.
func (f *finder) ask(ctx context.Context, e *Endpoint, c clue) (names []string, byName bool, err error) {
	where := f.partitions(e, c)
	if len(where) == 0 {
		return nil, false, nil
	}
	if c.Name != "" {
		refs, err := withName(ctx, e.Backend, c, where)
		if err == nil {
			names, err = f.withinBounds(ctx, e, refs)
		}
		if len(names) > 0 || err != nil || c.ContainerID == "" {
			return names, true, err
		}
	}
	c.Name = ""
	refs, err := trace(ctx, e.Backend, c.Clue, where)
	if err == nil {
		names, err = f.withinBounds(ctx, e, refs)
	}
	return names, false, err
}

// partitions returns where to search at an endpoint. Along with "all partitions", it names the home
// partition and those of the entries, because the user may be allowed to see those without being
// allowed to list all.
func (f *finder) partitions(e *Endpoint, c clue) partition.Set {
	layout, within := e.Backend.Layout, f.scope.partition()
	all := partition.Set{}
	switch {
	case !layout.Divided():
		return partition.Set{layout.Home(): true}
	case strings.Contains(c.Name, "/"):
		all[layout.Of(c.Name)] = true
	case within != "" && within != partition.All:
		all[within] = true
	default:
		all[partition.All], all[layout.Home()] = true, true
		for _, entry := range e.EveryEntry() {
			all[layout.OfEntry(entry)] = true
		}
	}
	return f.surveyor.Bounds.clip(e, all)
}

// withName returns the sandboxes that have the clue's name. If the clue is an address, it looks
// only there. Otherwise it looks in each of the partitions.
func withName(ctx context.Context, b *backend.Backend, c clue, where partition.Set) (refs []drivers.Ref, _ error) {
	names := []string{b.Layout.Qualify(c.Name)}
	if c.target == "" && b.Layout.Divided() {
		if backend.Can[drivers.Tracer](b) {
			return trace(ctx, b, drivers.Clue{Name: c.Name}, where)
		}
		names = slices.DeleteFunc(where.Names(), func(prefix string) bool { return prefix == drivers.Everywhere })
		for i := range names {
			names[i] += c.Name
		}
	}
	for _, name := range names {
		switch sb, err := b.Follow(ctx, drivers.Ref{Name: name}); {
		case errors.Is(err, drivers.ErrInvalidName):
		case err != nil:
			return nil, err
		case sb.Phase != schema.Missing:
			refs = append(refs, sb.Ref)
		}
	}
	return refs, nil
}

func trace(ctx context.Context, b *backend.Backend, c drivers.Clue, where partition.Set) ([]drivers.Ref, error) {
	return backend.Ask(ctx, b, func(ctx context.Context) ([]drivers.Ref, error) {
		if tracer, ok := drivers.As[drivers.Tracer](b.Driver); ok {
			return tracer.Trace(ctx, c, where.Names())
		}
		return nil, nil
	})
}

// withinBounds returns the names of those sandboxes that a survey would let the caller see.
func (f *finder) withinBounds(ctx context.Context, e *Endpoint, refs []drivers.Ref) (names []string, _ error) {
	for _, ref := range refs {
		if f.surveyor.Bounds.Confines() {
			found, _ := f.surveyor.Survey(ctx, e.Focus(ref.Name, func(*schema.Sandbox) bool { return true }), Scope{Urgent: true, StateOptional: true})
			if found.Unreachable != nil {
				return nil, found.Unreachable
			} else if found.fruitless() {
				continue
			}
		}
		names = append(names, ref.Name)
	}
	return names, nil
}
