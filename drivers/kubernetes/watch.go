package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sandhold/sandhold/drivers"
)

const (
	// watchSetup bounds each list that a watch starts from.
	watchSetup = 30 * time.Second
	// A stream that ends after healthyStream was closed by the server's routine timeout.
	healthyStream = time.Minute
)

// stream is the events of one resource, in one namespace or the whole cluster.
type stream struct {
	scope    scope
	resource resource
	// version is the resource version after which events are wanted.
	version string
	events  watch.Interface
}

// feed turns events into the sandboxes that they concern.
type feed struct {
	reach reach
	mu    sync.Mutex
	// seen has each Sandbox under its own name and not its claim's, because a pod knows only that name.
	seen map[place]sighting
}

// Watch leaves out the namespaces that are forbidden, which Observe reports. It follows
// new namespaces only with the right to watch the whole cluster.
func (d *driver) Watch(ctx context.Context, names []string, changed func(drivers.Ref)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	f := &feed{reach: d.reachOf(names), seen: map[place]sighting{}}
	streams, err := f.open(ctx, d)
	if err != nil {
		return err
	}
	changed(drivers.Ref{})

	for _, s := range streams {
		group.Go(func() error {
			return s.follow(ctx, func(event watch.EventType, object *unstructured.Unstructured) {
				f.mu.Lock()
				defer f.mu.Unlock()
				if ref, ok := f.concerned(s, event, object); ok {
					changed(ref)
				}
			})
		})
	}
	return group.Wait()
}

// open returns the fewest streams that cover the reach, of those that the user may have.
func (f *feed) open(ctx context.Context, d *driver) ([]*stream, error) {
	setup, cancel := context.WithTimeout(ctx, watchSetup)
	defer cancel()
	cluster, err := d.in(setup, wholeCluster)
	if err != nil {
		return nil, err
	}
	if f.reach.wide() {
		streams, err := f.openScope(ctx, cluster)
		if err == nil && f.reach.everywhere { // Groups may choose by a namespace's labels.
			return withOptional(ctx, streams, cluster, namespaceResource)
		}
		if !errors.Is(err, drivers.ErrForbidden) {
			return streams, err
		}
	}

	var denied denials
	// The streams outlive inEach, so they do not take its context.
	parts, err := inEach(ctx, slices.Collect(maps.Keys(f.reach.namespaces)), &denied, func(_ context.Context, namespace string) ([]*stream, error) {
		return f.openScope(ctx, cluster.at(namespace))
	})
	streams := slices.Concat(parts...)
	switch {
	case err != nil:
		return nil, err
	case len(streams) == 0:
		return nil, cmp.Or(denied.err(func(string) bool { return true }), errors.New("there is no namespace that this user may watch"))
	case f.reach.whereverHeld:
		return withOptional(ctx, streams, cluster, cluster.sandboxes, cluster.claims)
	}
	return streams, nil
}

// withOptional adds the streams of the resources, unless they are forbidden.
func withOptional(ctx context.Context, streams []*stream, s scope, resources ...resource) ([]*stream, error) {
	more, err := s.openFromNow(ctx, resources...)
	if errors.Is(err, drivers.ErrForbidden) {
		return streams, nil
	}
	return append(streams, more...), err
}

// openScope opens the streams of Sandboxes, claims and pods.
func (f *feed) openScope(ctx context.Context, s scope) ([]*stream, error) {
	setup, cancel := context.WithTimeout(ctx, watchSetup)
	defer cancel()
	sandboxes, err := list[sandbox](setup, s, s.sandboxes, "")
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	for _, sb := range sandboxes.Items {
		f.seen[sb.place()] = sb.sighting()
	}
	f.mu.Unlock()

	first := &stream{scope: s, resource: s.sandboxes, version: sandboxes.Metadata.ResourceVersion}
	if err := first.open(ctx); err != nil {
		return nil, err
	}
	others, err := s.openFromNow(ctx, s.claims, s.pods)
	if err != nil {
		first.events.Stop()
		return nil, err
	}
	return append(others, first), nil
}

// openFromNow opens a stream for each of the resources that the cluster has, or for none.
func (s scope) openFromNow(ctx context.Context, resources ...resource) ([]*stream, error) {
	setup, cancel := context.WithTimeout(ctx, watchSetup)
	defer cancel()
	var streams []*stream
	for _, r := range resources {
		var first page[struct{}]
		err := decode(setup, s.request(r).Param("limit", "1"), &first)
		if absent(r, err) {
			continue
		}
		next := &stream{scope: s, resource: r, version: first.Metadata.ResourceVersion}
		if err = s.explain(err); err == nil {
			err = next.open(ctx)
		}
		if err != nil {
			for _, opened := range streams {
				opened.events.Stop()
			}
			return nil, err
		}
		streams = append(streams, next)
	}
	return streams, nil
}

// statedRef names a Sandbox after the claim that it says it has, unchecked. That is enough to report an event.
func (s *sandbox) statedRef() drivers.Ref {
	at := s.place()
	if name := s.claimName(); name != "" {
		at = place{s.Namespace, name, true}
	}
	return drivers.Ref{Name: at.String(), NativeID: s.UID}
}

func (f *feed) concerned(from *stream, event watch.EventType, object *unstructured.Unstructured) (drivers.Ref, bool) {
	if from.resource == namespaceResource {
		return drivers.Ref{}, event == watch.Modified
	}
	m := metadataOf(object)
	if !f.reach.covers(m.Namespace) && (!f.reach.whereverHeld || !m.hasOpenHold()) {
		return drivers.Ref{}, false
	}
	switch from.resource {
	case from.scope.claims:
		return drivers.Ref{Name: place{m.Namespace, m.Name, true}.String()}, true
	case from.scope.sandboxes:
		at, now := place{namespace: m.Namespace, name: m.Name}, sightingOf(object)
		before := f.seen[at]
		f.seen[at] = now
		if event == watch.Deleted {
			delete(f.seen, at)
		}
		return now.ref, event != watch.Modified || now.isNews(before)
	}
	name, uid, owned := (&pod{metadata: *m}).sandbox()
	seen, known := f.seen[place{namespace: m.Namespace, name: cmp.Or(name, m.Name)}]
	if known && (!owned || seen.ref.NativeID == uid) {
		return seen.ref, true
	}
	return drivers.Ref{Name: m.Namespace + "/" + name, NativeID: uid}, owned
}

func (s *stream) open(ctx context.Context) (err error) {
	s.events, err = s.scope.dynamic.Resource(s.resource).Namespace(s.scope.namespace).
		Watch(quiet(ctx), metav1.ListOptions{ResourceVersion: s.version, AllowWatchBookmarks: true})
	return s.scope.explain(err)
}

func (s *stream) follow(ctx context.Context, handle func(watch.EventType, *unstructured.Unstructured)) error {
	for {
		began := s.scope.now()
		err := s.drain(handle)
		if err == nil && s.scope.now().Sub(began) < healthyStream {
			err = errors.New("the connection was closed")
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("the watch of %s at %s ended: %w", s.resource.Resource, s.scope.endpoint, err)
		}
		if err := s.open(ctx); err != nil {
			return err
		}
	}
}

// drain handles events until the server ends the stream.
func (s *stream) drain(handle func(watch.EventType, *unstructured.Unstructured)) error {
	defer s.events.Stop()
	for event := range s.events.ResultChan() {
		changed, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		s.version = changed.GetResourceVersion()
		if event.Type != watch.Bookmark {
			handle(event.Type, changed)
		}
	}
	return nil
}

// metadataOf returns the fields that tell which sandbox an event is about.
func metadataOf(object *unstructured.Unstructured) *metadata {
	return &metadata{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: string(object.GetUID()),
		Annotations: object.GetAnnotations(), OwnerReferences: object.GetOwnerReferences(),
	}
}
