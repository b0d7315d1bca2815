package survey

import (
	"context"
	"errors"
	"fmt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
)

// Links returns how each of the sandboxes is tied to others, by native ID. If there are
// ties, it surveys the endpoint afresh for the facts of the neighbours.
func (s *Survey) Links(ctx context.Context, of []drivers.Sandbox) map[string]rules.Links {
	linker, ok := drivers.As[drivers.Linker](s.Endpoint.Backend.Driver)
	if !ok {
		return nil
	}
	return s.linksBy(ctx, of, linker.Links)
}

// Needs is a cheaper Links, for sandboxes that will not be stopped. It may leave out their Dependents.
func (s *Survey) Needs(ctx context.Context, of []drivers.Sandbox) map[string]rules.Links {
	lister, ok := drivers.As[drivers.NeedLister](s.Endpoint.Backend.Driver)
	if !ok {
		return s.Links(ctx, of)
	}
	return s.linksBy(ctx, of, lister.Needs)
}

func (s *Survey) linksBy(ctx context.Context, of []drivers.Sandbox, list func(context.Context, []drivers.Sandbox) ([]drivers.Link, error)) map[string]rules.Links {
	all := map[string]rules.Links{}
	if len(of) == 0 {
		return all
	}
	links, err := backend.Ask(ctx, s.Endpoint.Backend, func(ctx context.Context) ([]drivers.Link, error) { return list(ctx, of) })
	g := graph{from: map[string][]drivers.Link{}, to: map[string][]drivers.Link{}, endpoint: s.Endpoint, bounds: s.surveyor.Bounds}
	for _, link := range links {
		g.from[link.Dependent.NativeID] = append(g.from[link.Dependent.NativeID], link)
		g.to[link.Needed.NativeID] = append(g.to[link.Needed.NativeID], link)
	}
	if len(links) > 0 && err == nil {
		g.facts, err = s.everyone(ctx)
	}
	if err != nil && g.bounds.ByLabel() { // The engine's error may name a sandbox outside the bounds.
		err = errors.New("its engine does not answer, or refuses")
	}
	for _, sb := range of {
		found := rules.Links{Needs: g.needs(sb.NativeID), Dependents: g.dependents(sb.NativeID)}
		if err != nil {
			found.Err = fmt.Errorf("its ties to other sandboxes cannot be read: %w", err)
		}
		all[sb.NativeID] = found
	}
	return all
}

// everyone returns the facts of every sandbox at the endpoint, by native ID. It goes beyond
// the bounds, since the rules must know a neighbour's holds wherever it is.
func (s *Survey) everyone(ctx context.Context) (map[string]*rules.Facts, error) {
	whole, unbounded := *s.Endpoint, s.surveyor
	whole.asked, whole.askedGroups = nil, nil
	unbounded.Bounds = Bounds{}
	found, err := unbounded.Survey(ctx, &whole, Scope{Everything: true, StateOptional: s.NoState != nil})
	if err != nil {
		return nil, err
	}
	byNativeID := map[string]*rules.Facts{}
	for _, f := range found.Facts {
		byNativeID[f.Seen.NativeID] = f
	}
	return byNativeID, found.Unreachable
}

// graph indexes the links by the native ID at each end.
type graph struct {
	from, to map[string][]drivers.Link
	facts    map[string]*rules.Facts
	endpoint *Endpoint
	bounds   Bounds
}

// needs returns the sandboxes that this one needs directly, and those that the engine would start
// in turn for them.
func (g graph) needs(nativeID string) (needs []rules.Neighbour) {
	visited := map[string]bool{nativeID: true}
	for queue := []string{nativeID}; len(queue) > 0; queue = queue[1:] {
		for _, link := range g.from[queue[0]] {
			if queue[0] != nativeID && (!link.Starts || visited[link.Needed.NativeID]) {
				continue
			}
			needs = append(needs, g.neighbour(link.Needed, link))
			if link.Starts && !visited[link.Needed.NativeID] {
				visited[link.Needed.NativeID] = true
				queue = append(queue, link.Needed.NativeID)
			}
		}
	}
	return needs
}

// dependents returns the sandboxes that a stop of this one would kill or cut off. It follows the
// chain through those that are killed.
func (g graph) dependents(nativeID string) (dependents []rules.Neighbour) {
	killed := map[string]bool{nativeID: true}
	for queue := []string{nativeID}; len(queue) > 0; queue = queue[1:] {
		for _, link := range g.to[queue[0]] {
			if link.Loss == drivers.LossNone || killed[link.Dependent.NativeID] || link.Dependent.Stopped() {
				continue
			}
			dependents = append(dependents, g.neighbour(link.Dependent, link))
			if link.Loss == drivers.LossKilled {
				killed[link.Dependent.NativeID] = true
				queue = append(queue, link.Dependent.NativeID)
			}
		}
	}
	return dependents
}

func (g graph) neighbour(sb drivers.Sandbox, link drivers.Link) rules.Neighbour {
	facts := g.endpoint.newFacts(sb)
	if known := g.facts[sb.NativeID]; known != nil && sb.NativeID != "" {
		facts = known
	}
	n := rules.Neighbour{Facts: *facts, Cause: link.Cause, Starts: link.Starts, Loss: link.Loss, Awaits: link.Awaits}
	n.Facts.See(sb)
	n.Facts.OutOfBounds = !g.bounds.has(g.endpoint, &n.Facts)
	return n
}
