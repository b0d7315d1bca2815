package kubernetes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	// wholeCluster is the namespace of a scope that lists across namespaces.
	wholeCluster = ""
	// fewNamespaces is how many namespaces are listed one by one, and how many at once.
	// For more, one list of the whole cluster is cheaper.
	fewNamespaces = 8
)

var namespaceResource = resource{Version: "v1", Resource: "namespaces"}

// reach is the namespaces that an Observe or a Watch has to cover.
type reach struct {
	// namespaces are the ones to list. A value is true if the caller asked for that
	// namespace, and so gets an error if it is forbidden.
	namespaces map[string]bool
	// everywhere and whereverHeld are [drivers.Everywhere] and [drivers.WhereverHeld].
	everywhere, whereverHeld bool
}

func (d *driver) reachOf(names []string) reach {
	r := reach{namespaces: map[string]bool{}}
	if len(names) == 0 {
		names = []string{d.namespace + "/"}
	} else if d.namespace != schema.AllNamespaces {
		r.namespaces[d.namespace] = false
	}
	for _, name := range names {
		namespace, _, _ := strings.Cut(d.Qualify(name), "/")
		switch {
		case name == drivers.Everywhere:
			r.everywhere = true
		case name == drivers.WhereverHeld:
			r.whereverHeld = true
		case checkNamespace(namespace) == nil: // No sandbox is in one that cannot exist.
			r.namespaces[namespace] = true
		}
	}
	return r
}

// wide reports whether one list of the whole cluster is cheaper than a list of each namespace.
func (r reach) wide() bool { return r.everywhere || len(r.namespaces) > fewNamespaces }

func (r reach) covers(namespace string) bool {
	_, listed := r.namespaces[namespace]
	return listed || r.everywhere
}

func (s scope) at(namespace string) scope {
	s.namespace = namespace
	return s
}

// denials collects the namespaces that the user may not read, with the cause for each.
type denials struct {
	mu     sync.Mutex
	causes map[string]error
}

func (d *denials) add(namespace string, cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.causes == nil {
		d.causes = map[string]error{}
	}
	d.causes[namespace] = cause
}

func (d *denials) has(namespace string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.causes[namespace] != nil
}

// err reports the denials that matter, if any do.
func (d *denials) err(matters func(namespace string) bool) error {
	causes := maps.Clone(d.causes)
	maps.DeleteFunc(causes, func(namespace string, _ error) bool { return !matters(namespace) })
	if len(causes) == 0 {
		return nil
	}
	return &drivers.DeniedError{Namespaces: causes}
}

// inEach reads the namespaces a few at a time. A forbidden one is noted, and gives the zero value.
func inEach[T any](ctx context.Context, namespaces []string, denied *denials, read func(context.Context, string) (T, error)) ([]T, error) {
	results := make([]T, len(namespaces))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fewNamespaces)
	for i, namespace := range namespaces {
		if denied.has(namespace) {
			continue
		}
		group.Go(func() (err error) {
			results[i], err = read(ctx, namespace)
			if errors.Is(err, drivers.ErrForbidden) {
				denied.add(namespace, err)
				return nil
			}
			return err
		})
	}
	return results, group.Wait()
}

// listIn lists a resource in the namespaces. With wide, it first tries the whole cluster,
// and may then return the objects of other namespaces too.
func listIn[T any](ctx context.Context, s scope, r resource, wide bool, namespaces []string, denied *denials) ([]*T, error) {
	if wide {
		all, err := list[T](ctx, s.at(wholeCluster), r, "")
		if !errors.Is(err, drivers.ErrForbidden) {
			return all.Items, err
		}
	}
	parts, err := inEach(ctx, namespaces, denied, func(ctx context.Context, namespace string) ([]*T, error) {
		part, err := list[T](ctx, s.at(namespace), r, "")
		return part.Items, err
	})
	return slices.Concat(parts...), err
}

type namespaceObject struct {
	metadata `json:"metadata"`
}

func (d *driver) NamespaceLabels(ctx context.Context, namespaces []string) (map[string]map[string]string, error) {
	cluster := scope{driver: d, namespace: wholeCluster}
	var denied denials
	var all page[namespaceObject]
	var err error
	few := len(namespaces) <= fewNamespaces
	if !few {
		all, err = list[namespaceObject](ctx, cluster, namespaceResource, "")
	}
	if few || errors.Is(err, drivers.ErrForbidden) { // A RoleBinding can grant get on its own namespace.
		all.Items, err = inEach(ctx, namespaces, &denied, func(ctx context.Context, name string) (*namespaceObject, error) {
			return get[namespaceObject](ctx, cluster, namespaceResource, name)
		})
	}
	if err != nil {
		return nil, err
	}
	labels := map[string]map[string]string{}
	for _, namespace := range all.Items {
		if namespace != nil {
			labels[namespace.Name] = namespace.Labels
		}
	}
	return labels, denied.err(func(string) bool { return true })
}
