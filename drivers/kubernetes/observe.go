package kubernetes

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
)

// parallelNamespaces bounds how many namespaces are listed at once.
const parallelNamespaces = 8

func (d *driver) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	parts, err := eachNamespace(ctx, d, names, scope.observe)
	var all drivers.Snapshot
	for _, part := range parts {
		all.Sandboxes = append(all.Sandboxes, part.Sandboxes...)
		all.Markers = append(all.Markers, part.Markers...)
	}
	return all, err
}

// eachNamespace reads the default namespace and those of names.
func eachNamespace[T any](ctx context.Context, d *driver, names []string, read func(scope, context.Context) (T, error)) ([]T, error) {
	namespaces := []string{d.namespace}
	for _, name := range names {
		// No sandbox is in a namespace that cannot exist. Inspect tells whoever asks why.
		if namespace, _, _ := strings.Cut(d.Qualify(name), "/"); checkNamespace(namespace) == nil {
			namespaces = append(namespaces, namespace)
		}
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)

	if _, err := d.servedVersion(ctx); err != nil { // Once, and not for each namespace.
		return nil, err
	}
	results := make([]T, len(namespaces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelNamespaces)
	for i, namespace := range namespaces {
		group.Go(func() error {
			s, err := d.in(ctx, namespace)
			if err == nil {
				results[i], err = read(s, ctx)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}

func (s scope) observe(ctx context.Context) (drivers.Snapshot, error) {
	// Pods are read after their Sandboxes, so that one made meanwhile is not missed.
	sandboxes, err := list[sandbox](ctx, s, s.sandboxes, "")
	if err != nil {
		return drivers.Snapshot{}, err
	}
	var (
		claims       page[claim]
		pods         page[pod]
		volumeClaims page[volumeClaim]
	)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { claims, err = list[claim](ctx, s, s.claims, ""); return })
	group.Go(func() (err error) { pods, err = list[pod](ctx, s, s.pods, ""); return })
	group.Go(func() (err error) { volumeClaims, err = list[volumeClaim](ctx, s, s.volumeClaims, ""); return })
	if err := group.Wait(); err != nil {
		return drivers.Snapshot{}, err
	}

	var snapshot drivers.Snapshot
	claimsByName := map[string]*claim{}
	for _, c := range claims.Items {
		claimsByName[c.Name] = c
		snapshot.Markers = append(snapshot.Markers, s.noteHeld(binding{claim: c}.claimRecords())...)
	}
	near, listed := newSurroundings(pods.Items, volumeClaims.Items), map[string]bool{}
	for _, sb := range sandboxes.Items {
		listed[sb.UID], listed[sb.Name] = true, true
		b := bind(sb, claimsByName[sb.claimName()])
		snapshot.Sandboxes = append(snapshot.Sandboxes, describe(b, near, s.now()))
		snapshot.Markers = append(snapshot.Markers, s.noteHeld(b.sandboxRecords())...)
	}
	for _, p := range pods.Items {
		// A pod that is not terminating may belong to a Sandbox newer than the list.
		if name, uid, ok := p.sandbox(); ok && p.deleting() && !listed[uid] {
			listed[uid] = true
			snapshot.Sandboxes = append(snapshot.Sandboxes, describeRemains(drivers.Ref{Name: s.namespace + "/" + name, NativeID: uid}, p))
		}
		if !listed[p.Name] && p.orphanOf(p.Name) {
			snapshot.Sandboxes = append(snapshot.Sandboxes, describeRemains(drivers.Ref{Name: s.namespace + "/" + p.Name}, p))
		}
	}
	return snapshot, nil
}
