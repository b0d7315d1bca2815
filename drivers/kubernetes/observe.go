package kubernetes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// listing is the objects that one Observe has read, in one or more namespaces.
type listing struct {
	sandboxes    []*sandbox
	claims       []*claim
	pods         []*pod
	volumeClaims []*volumeClaim
}

// observation is one Observe under way.
type observation struct {
	scope  scope
	reach  reach
	denied denials
	// clusterWide is set if the Sandboxes came from one list of the whole cluster.
	clusterWide bool
	// searched are the namespaces whose claims are to be read, if that takes a list of each.
	searched []string
	read     listing
}

// Observe gives the search for holds elsewhere half of its time. If that search fails, the
// namespaces that were asked for are still observed, and the snapshot says that only they were.
func (d *driver) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	asked := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == drivers.WhereverHeld })
	deadline, bounded := ctx.Deadline()
	if len(asked) == len(names) || len(asked) == 0 || !bounded {
		return d.observe(ctx, names)
	}
	search, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	snapshot, err := d.observe(search, names)
	if _, denied := errors.AsType[*drivers.DeniedError](err); err == nil || denied {
		return snapshot, err
	}
	return d.observe(ctx, asked)
}

// observe reads Sandboxes first, and pods last, so that a pod made meanwhile is not missed.
func (d *driver) observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	s, err := d.in(ctx, wholeCluster)
	if err != nil {
		return drivers.Snapshot{}, err
	}
	o := &observation{scope: s, reach: d.reachOf(names)}
	for _, step := range []func(context.Context) error{o.listSandboxes, o.listClaims, o.listSurroundings} {
		if err := step(ctx); err != nil {
			return drivers.Snapshot{}, err
		}
	}
	return o.snapshot(), o.denied.err(func(namespace string) bool { return o.reach.everywhere || o.reach.namespaces[namespace] })
}

// listSandboxes tries to list the whole cluster, then every namespace in turn, and then only
// the namespaces that the caller named. RBAC may allow any of the three.
func (o *observation) listSandboxes(ctx context.Context) (err error) {
	namespaces := slices.Collect(maps.Keys(o.reach.namespaces))
	if o.reach.wide() || o.reach.whereverHeld {
		all, err := list[sandbox](ctx, o.scope, o.scope.sandboxes, "")
		if !errors.Is(err, drivers.ErrForbidden) {
			for _, sb := range all.Items {
				namespaces = append(namespaces, sb.Namespace)
			}
			o.read.sandboxes, o.clusterWide, o.searched = all.Items, true, distinct(namespaces)
			return err
		}
		others, err := o.otherNamespaces(ctx, err)
		if err != nil {
			return err
		}
		namespaces = append(namespaces, others...)
	}
	o.searched = distinct(namespaces)
	o.read.sandboxes, err = listIn[sandbox](ctx, o.scope, o.scope.sandboxes, false, o.searched, &o.denied)
	return err
}

// otherNamespaces returns every namespace, if the caller wants all of them and the user may list them.
func (o *observation) otherNamespaces(ctx context.Context, refusal error) ([]string, error) {
	if !o.reach.everywhere && !o.reach.whereverHeld {
		return nil, nil
	}
	all, err := list[namespaceObject](ctx, o.scope, namespaceResource, "")
	if errors.Is(err, drivers.ErrForbidden) {
		o.denied.add(schema.AllNamespaces, refusal)
		return nil, nil
	}
	var names []string
	for _, namespace := range all.Items {
		names = append(names, namespace.Name)
	}
	return names, err
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (o *observation) listClaims(ctx context.Context) (err error) {
	o.read.claims, err = listIn[claim](ctx, o.scope, o.scope.claims, o.clusterWide, o.searched, &o.denied)
	return err
}

// listSurroundings lists the pods and volumes, also in the namespaces that the search for holds has found.
func (o *observation) listSurroundings(ctx context.Context) error {
	include := func(m *metadata) {
		if o.reach.everywhere || o.reach.whereverHeld && m.hasOpenHold() {
			o.reach.namespaces[m.Namespace] = true
		}
	}
	for _, sb := range o.read.sandboxes {
		include(&sb.metadata)
	}
	for _, c := range o.read.claims {
		include(&c.metadata)
	}

	wide, namespaces := o.clusterWide && o.reach.wide(), slices.Collect(maps.Keys(o.reach.namespaces))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		o.read.pods, err = listIn[pod](ctx, o.scope, o.scope.pods, wide, namespaces, &o.denied)
		return err
	})
	group.Go(func() (err error) {
		o.read.volumeClaims, err = listIn[volumeClaim](ctx, o.scope, o.scope.volumeClaims, wide, namespaces, &o.denied)
		return err
	})
	return group.Wait()
}

func (o *observation) snapshot() drivers.Snapshot {
	snapshot := drivers.Snapshot{
		Sandboxes: make([]drivers.Sandbox, 0, len(o.read.sandboxes)),
		Searched:  slices.DeleteFunc(o.searched, o.denied.has),
	}
	if o.clusterWide && len(o.denied.causes) == 0 && (o.reach.everywhere || o.reach.whereverHeld) {
		snapshot.Searched = []string{schema.AllNamespaces}
	}
	byNamespace := o.read.byNamespace()
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		if o.reach.covers(namespace) && !o.denied.has(namespace) {
			o.scope.describeAll(byNamespace[namespace], &snapshot)
		}
	}
	return snapshot
}

func (l listing) byNamespace() map[string]*listing {
	parts := map[string]*listing{}
	in := func(namespace string) *listing {
		if parts[namespace] == nil {
			parts[namespace] = &listing{}
		}
		return parts[namespace]
	}
	for _, sb := range l.sandboxes {
		part := in(sb.Namespace)
		part.sandboxes = append(part.sandboxes, sb)
	}
	for _, c := range l.claims {
		part := in(c.Namespace)
		part.claims = append(part.claims, c)
	}
	for _, p := range l.pods {
		part := in(p.Namespace)
		part.pods = append(part.pods, p)
	}
	for _, v := range l.volumeClaims {
		part := in(v.Namespace)
		part.volumeClaims = append(part.volumeClaims, v)
	}
	return parts
}

// describeAll adds the objects of one namespace to the snapshot.
func (d *driver) describeAll(read *listing, snapshot *drivers.Snapshot) {
	claimsByName := map[string]*claim{}
	for _, c := range read.claims {
		claimsByName[c.Name] = c
		snapshot.Markers = append(snapshot.Markers, d.noteHeld(binding{claim: c}.claimRecords())...)
	}
	near := newSurroundings(read.pods, read.volumeClaims)
	uids, names := map[string]bool{}, map[string]bool{}
	for _, sb := range read.sandboxes {
		uids[sb.UID], names[sb.Name] = true, true
		b := bind(sb, claimsByName[sb.claimName()])
		snapshot.Sandboxes = append(snapshot.Sandboxes, describe(b, near, d.now()))
		snapshot.Markers = append(snapshot.Markers, d.noteHeld(b.sandboxRecords())...)
		snapshot.Notes = append(snapshot.Notes, sb.notes(b.ref().Name)...)
	}
	for _, p := range read.pods {
		name, uid, owned := p.sandbox()
		switch {
		case owned && p.deleting() && !uids[uid]: // If it is not terminating, its Sandbox may be newer than the list.
			uids[uid] = true
			snapshot.Sandboxes = append(snapshot.Sandboxes, describeRemains(drivers.Ref{Name: p.Namespace + "/" + name, NativeID: uid}, p))
		case !names[p.Name] && p.orphanOf(p.Name):
			snapshot.Sandboxes = append(snapshot.Sandboxes, describeRemains(drivers.Ref{Name: p.Namespace + "/" + p.Name}, p))
		}
	}
}
