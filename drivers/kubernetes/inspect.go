package kubernetes

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func (d *driver) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	l, err := d.locate(ctx, ref)
	if err != nil {
		return drivers.Sandbox{}, err
	}
	if l.sandbox == nil {
		return l.inspectAbsent(ctx, ref)
	}
	var (
		pods         []*pod
		volumeClaims []*volumeClaim
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { pods, err = l.readPods(ctx); return })
	group.Go(func() (err error) { volumeClaims, err = l.readVolumeClaims(ctx); return })
	if err := group.Wait(); err != nil {
		return drivers.Sandbox{}, err
	}
	return describe(l.binding, newSurroundings(pods, volumeClaims), d.now()), nil
}

// inspectAbsent looks for a pod that has outlived its Sandbox, which must not be
// reported as Missing, since that counts as stopped. After a plain kubectl delete a pod lives on
// for its grace period, and after --cascade=orphan it lives on for good.
func (l *located) inspectAbsent(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	at, err := l.parse(ref.Name)
	if err != nil {
		return drivers.Sandbox{}, err
	}
	selector := nameHashLabel
	if !at.claimed {
		selector = podSelector(at.name)
	}
	pods, err := list[pod](ctx, l.scope, l.pods, selector)
	if err != nil {
		return drivers.Sandbox{}, err
	}
	for _, p := range pods.Items {
		name, uid, ok := p.sandbox()
		if ok && (uid == ref.NativeID || ref.NativeID == "" && !at.claimed && name == at.name) {
			return describeRemains(drivers.Ref{Name: ref.Name, NativeID: uid}, p), nil
		}
		if !at.claimed && p.orphanOf(at.name) {
			return describeRemains(ref, p), nil
		}
	}
	missing := drivers.Sandbox{Ref: ref, Phase: schema.Missing, Version: l.markerVersion()}
	if l.claim != nil && ref.NativeID == "" {
		missing.Detail = "its claim has no Sandbox"
	}
	return missing, nil
}

// readPods returns the pods that have the Sandbox's label, or one of its pod's names.
func (l *located) readPods(ctx context.Context) ([]*pod, error) {
	labelled, err := list[pod](ctx, l.scope, l.pods, podSelector(l.sandbox.Name))
	if err != nil {
		return nil, err
	}
	pods := labelled.Items
	for _, name := range l.sandbox.podNames() {
		if slices.ContainsFunc(pods, func(p *pod) bool { return p.Name == name }) {
			continue
		}
		named, err := get[pod](ctx, l.scope, l.pods, name)
		if err != nil {
			return nil, err
		}
		if named != nil {
			pods = append(pods, named)
		}
	}
	return pods, nil
}

func (l *located) readVolumeClaims(ctx context.Context) ([]*volumeClaim, error) {
	var found []*volumeClaim
	for _, v := range l.sandbox.volumes() {
		if v.claimName == "" {
			continue
		}
		volumeClaim, err := get[volumeClaim](ctx, l.scope, l.volumeClaims, v.claimName)
		if err != nil {
			return nil, err
		}
		if volumeClaim != nil {
			found = append(found, volumeClaim)
		}
	}
	return found, nil
}
