package moby

import (
	"context"
	"slices"

	"github.com/docker/docker/api/types/filters"
	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// inspections is how many containers are inspected at once.
const inspections = 8

// Finder reads one container in full, as [Driver.Find] does.
type Finder func(context.Context, drivers.Ref) (Container, error)

// Links implements [drivers.Linker].
func (d *Driver) Links(ctx context.Context, of []drivers.Sandbox) ([]drivers.Link, error) {
	return d.LinksBy(ctx, of, d.Find)
}

// Needs implements [drivers.NeedLister]. Unlike Links it skips the census, which looks at every
// process or container.
func (d *Driver) Needs(ctx context.Context, of []drivers.Sandbox) ([]drivers.Link, error) {
	return d.NeedsBy(ctx, of, d.Find)
}

// LinksBy is Links, with another way to read a container.
func (d *Driver) LinksBy(ctx context.Context, of []drivers.Sandbox, find Finder) ([]drivers.Link, error) {
	return d.searchLinks(ctx, of, find, (*linkSearch).addNeeds, (*linkSearch).addLosses)
}

// NeedsBy is Needs, with another way to read a container.
func (d *Driver) NeedsBy(ctx context.Context, of []drivers.Sandbox, find Finder) ([]drivers.Link, error) {
	return d.searchLinks(ctx, of, find, (*linkSearch).addNeeds)
}

// searchStep adds some of the links of the given containers.
type searchStep func(*linkSearch, context.Context, []Container) error

func (d *Driver) searchLinks(ctx context.Context, of []drivers.Sandbox, find Finder, steps ...searchStep) ([]drivers.Link, error) {
	given, err := mapInParallel(ctx, of, func(ctx context.Context, sb drivers.Sandbox) (Container, error) { return find(ctx, sb.Ref) })
	if err != nil {
		return nil, err
	}
	given = slices.DeleteFunc(given, func(c Container) bool { return c.Phase == schema.Missing })
	search := linkSearch{
		driver: d, find: find,
		containers: map[string]Container{}, projects: map[string][]Summary{}, positions: map[[2]drivers.Ref]int{},
	}
	for _, c := range given {
		search.containers[c.NativeID] = c
	}
	for _, step := range steps {
		if err := step(&search, ctx, given); err != nil {
			return nil, err
		}
	}
	return search.links, nil
}

// linkSearch holds what one call of Links has found so far. It reads each container only once.
type linkSearch struct {
	driver *Driver
	find   Finder

	containers map[string]Container // by ID
	projects   map[string][]Summary

	links     []drivers.Link
	positions map[[2]drivers.Ref]int // in links, by dependent and needed
}

// addNeeds adds a link to each container that the given ones need. If the engine would start a needed
// container by itself, that container's needs are added too.
func (s *linkSearch) addNeeds(ctx context.Context, given []Container) error {
	pending := newWorklist(given)
	for c := range pending.all {
		for _, tie := range c.Ties {
			needed, err := s.container(ctx, tie.To)
			if err != nil {
				return err
			}
			s.addTie(c, needed, tie)
			if tie.Starts {
				pending.add(needed)
			}
		}
	}
	for _, c := range given {
		for _, dependency := range dependencies(c) {
			replicas, err := s.replicas(ctx, dependency.on)
			if err != nil {
				return err
			}
			for _, needed := range replicas {
				s.add(drivers.Link{Dependent: c.Sandbox, Needed: needed.Sandbox, Cause: "depends_on", Awaits: dependency.awaits})
			}
		}
	}
	return nil
}

// addLosses adds a link from each container that a stop of the given ones would kill or cut off. For a
// container that would be killed, it goes on to the containers that depend on that one.
func (s *linkSearch) addLosses(ctx context.Context, given []Container) error {
	census := census{driver: s.driver}
	pending := newWorklist(given)
	for c := range pending.all {
		for _, ns := range namespaces {
			guests, err := census.guests(ctx, c, ns)
			if err != nil {
				return err
			}
			for _, id := range guests {
				guest, err := s.container(ctx, id)
				if err != nil {
					return err
				}
				if guest.Stopped() {
					continue
				}
				s.addGuest(guest, c, ns)
				if ns.loss == drivers.LossKilled {
					pending.add(guest)
				}
			}
		}
	}
	return nil
}

func (s *linkSearch) addTie(c, needed Container, tie Tie) {
	link := drivers.Link{Dependent: c.Sandbox, Needed: needed.Sandbox, Cause: tie.Cause, Starts: tie.Starts}
	for _, ns := range namespaces {
		if other, joins := c.modes.joined(ns); joins && other == tie.To && needed.modes.owns(ns) {
			link.Loss = max(link.Loss, ns.loss)
		}
	}
	s.add(link)
}

// addGuest adds a container that runs in a namespace of host. It has no tie to host if it
// joined the namespace by way of a third container.
func (s *linkSearch) addGuest(guest, host Container, ns namespace) {
	for _, tie := range guest.Ties {
		if tie.To == host.NativeID {
			s.addTie(guest, host, tie)
		}
	}
	s.add(drivers.Link{Dependent: guest.Sandbox, Needed: host.Sandbox, Cause: ns.flag, Loss: ns.loss})
}

// add keeps one link for each pair of containers. The link names the cause of the worst loss.
func (s *linkSearch) add(link drivers.Link) {
	if link.Dependent.Ref == link.Needed.Ref {
		return
	}
	pair := [2]drivers.Ref{link.Dependent.Ref, link.Needed.Ref}
	position, known := s.positions[pair]
	if !known {
		s.positions[pair] = len(s.links)
		s.links = append(s.links, link)
		return
	}
	merged := &s.links[position]
	if link.Loss > merged.Loss {
		merged.Cause, merged.Loss = link.Cause, link.Loss
	}
	merged.Starts = merged.Starts || link.Starts
	merged.Awaits = max(merged.Awaits, link.Awaits)
}

// container reads the container that a tie points to.
func (s *linkSearch) container(ctx context.Context, to string) (Container, error) {
	id, err := s.driver.identify(ctx, to)
	if err != nil {
		return Container{}, err
	}
	if id == "" {
		return Container{Sandbox: drivers.Sandbox{Ref: drivers.Ref{Name: to}, Phase: schema.Missing}}, nil
	}
	if c, known := s.containers[id]; known {
		return c, nil
	}
	// The engine no longer knows the name of a container that is gone.
	c, err := s.find(ctx, drivers.Ref{Name: id[:12], NativeID: id})
	s.containers[id] = c
	return c, err
}

// replicas returns the containers of a service. A service without containers is not an error, because
// Compose's label does not say whether a dependency is optional.
func (s *linkSearch) replicas(ctx context.Context, of service) ([]Container, error) {
	members, known := s.projects[of.project]
	if !known {
		var err error
		members, err = s.driver.List(ctx, filters.Arg("label", composeProjectLabel+"="+of.project))
		if err != nil {
			return nil, err
		}
		s.projects[of.project] = members
	}
	var replicas []Container
	for _, member := range members {
		if member.Labels[composeServiceLabel] != of.name {
			continue
		}
		c, err := s.container(ctx, member.ID)
		if err != nil {
			return nil, err
		}
		_, replacement := ReplacedName(c.Name)
		if c.Project == of.project && !replacement && !isOneOff(c) {
			replicas = append(replicas, c)
		}
	}
	return replicas, nil
}

// identify resolves a tie's name or ID as the engine would. It returns "" if no container matches.
func (d *Driver) identify(ctx context.Context, to string) (string, error) {
	if fullID.MatchString(to) {
		return to, nil
	}
	c, err := d.Resolve(ctx, to)
	if NoSuch("container", err) {
		return "", nil
	}
	return c.NativeID, err
}

// worklist yields each container once, including containers that are added during the loop.
type worklist struct {
	queue []Container
	added map[string]bool
}

func newWorklist(containers []Container) *worklist {
	w := &worklist{added: map[string]bool{}}
	for _, c := range containers {
		w.add(c)
	}
	return w
}

func (w *worklist) add(c Container) {
	if !w.added[c.NativeID] {
		w.added[c.NativeID] = true
		w.queue = append(w.queue, c)
	}
}

func (w *worklist) all(yield func(Container) bool) {
	for len(w.queue) > 0 {
		next := w.queue[0]
		w.queue = w.queue[1:]
		if !yield(next) {
			return
		}
	}
}

func mapInParallel[In, Out any](ctx context.Context, inputs []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	outputs := make([]Out, len(inputs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inspections)
	for i, input := range inputs {
		group.Go(func() (err error) {
			outputs[i], err = do(ctx, input)
			return err
		})
	}
	return outputs, group.Wait()
}
