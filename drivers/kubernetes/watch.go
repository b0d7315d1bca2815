package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// watchSetup bounds the lists that a watch starts from.
	watchSetup = 30 * time.Second
	// A stream that ends after healthyStream was closed by the server's routine timeout.
	healthyStream = time.Minute
)

// feed turns the events of one namespace into the sandboxes that they concern.
type feed struct {
	scope
	// from holds the resource version after which each resource's events are wanted.
	from map[resource]string
	// refs finds a sandbox by its Sandbox's name, which is all that a pod knows.
	refs map[string]drivers.Ref
}

func (d *driver) Watch(ctx context.Context, names []string, changed func(drivers.Ref)) error {
	setup, cancel := context.WithTimeout(ctx, watchSetup)
	feeds, err := eachNamespace(setup, d, names, scope.newFeed)
	cancel()
	if err != nil {
		return err
	}
	changed(drivers.Ref{})

	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range feeds {
		for r, version := range f.from {
			group.Go(func() error {
				return f.follow(ctx, r, version, func(event watch.EventType, object *metadata) {
					mu.Lock()
					defer mu.Unlock()
					if ref, ok := f.concerned(r, event, object); ok {
						changed(ref)
					}
				})
			})
		}
	}
	return group.Wait()
}

func (s scope) newFeed(ctx context.Context) (feed, error) {
	sandboxes, err := list[sandbox](ctx, s, s.sandboxes, "")
	if err != nil {
		return feed{}, err
	}
	f := feed{s, map[resource]string{s.sandboxes: sandboxes.Metadata.ResourceVersion}, map[string]drivers.Ref{}}
	for _, sb := range sandboxes.Items {
		f.refs[sb.Name] = sb.statedRef()
	}
	for _, r := range []resource{s.claims, s.pods} {
		var first page[struct{}]
		switch err := decode(ctx, s.request(r).Param("limit", "1"), &first); {
		case err == nil:
			f.from[r] = first.Metadata.ResourceVersion
		case !absent(r, err):
			return feed{}, s.explain(err)
		}
	}
	return f, nil
}

// statedRef takes the Sandbox's word for its claim, which is good enough to announce it by.
func (s *sandbox) statedRef() drivers.Ref {
	at := s.place()
	if name := s.claimName(); name != "" {
		at = place{s.Namespace, name, true}
	}
	return drivers.Ref{Name: at.String(), NativeID: s.UID}
}

func (f feed) concerned(r resource, event watch.EventType, object *metadata) (drivers.Ref, bool) {
	switch r {
	case f.claims:
		return drivers.Ref{Name: place{f.namespace, object.Name, true}.String()}, true
	case f.sandboxes:
		ref := (&sandbox{metadata: *object}).statedRef()
		if f.refs[object.Name] = ref; event == watch.Deleted {
			delete(f.refs, object.Name)
		}
		return ref, true
	}
	name, uid, owned := (&pod{metadata: *object}).sandbox()
	if ref, known := f.refs[cmp.Or(name, object.Name)]; known && (!owned || ref.NativeID == uid) {
		return ref, true
	}
	return drivers.Ref{Name: f.namespace + "/" + name, NativeID: uid}, owned
}

func (f feed) follow(ctx context.Context, r resource, version string, handle func(watch.EventType, *metadata)) error {
	for {
		began := f.now()
		stream, err := f.dynamic.Resource(r).Namespace(f.namespace).
			Watch(quiet(ctx), metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true})
		if err != nil {
			return f.explain(err)
		}
		version, err = drain(stream, version, handle)
		if err == nil && f.now().Sub(began) < healthyStream {
			err = errors.New("the connection was closed")
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fmt.Errorf("the watch of %s at %s ended: %w", r.Resource, f.endpoint, err)
		}
	}
}

// drain handles events until the stream ends, and returns the last resource version.
func drain(stream watch.Interface, version string, handle func(watch.EventType, *metadata)) (string, error) {
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		if version = object.GetResourceVersion(); event.Type != watch.Bookmark {
			handle(event.Type, &metadata{
				Namespace: object.GetNamespace(), Name: object.GetName(),
				UID: string(object.GetUID()), OwnerReferences: object.GetOwnerReferences(),
			})
		}
	}
	return version, nil
}
