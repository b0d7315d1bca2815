package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/sandhold/sandhold/drivers"
)

const (
	sandboxGroup = "agents.x-k8s.io"
	claimGroup   = "extensions.agents.x-k8s.io"
	alpha        = "v1alpha1"
	beta         = "v1beta1"

	pageSize = 500
)

type (
	resource = kubeschema.GroupVersionResource
	object   = map[string]any
)

// scope is the resources of one namespace, or of the [wholeCluster].
type scope struct {
	*driver
	namespace                             string
	sandboxes, claims, pods, volumeClaims resource
	// dryRun makes patches change nothing.
	dryRun bool
}

// in returns the namespace's scope. The first call asks which API version is served.
func (d *driver) in(ctx context.Context, namespace string) (scope, error) {
	version, err := d.servedVersion(ctx)
	return scope{
		driver: d, namespace: namespace,
		sandboxes:    resource{Group: sandboxGroup, Version: version, Resource: "sandboxes"},
		claims:       resource{Group: claimGroup, Version: version, Resource: "sandboxclaims"},
		pods:         resource{Version: "v1", Resource: "pods"},
		volumeClaims: resource{Version: "v1", Resource: "persistentvolumeclaims"},
	}, err
}

func (d *driver) servedVersion(ctx context.Context) (string, error) {
	if version := d.version.Load(); version != nil {
		return *version, nil
	}
	var group metav1.APIGroup
	if err := decode(ctx, d.rest.Get().AbsPath("/apis", sandboxGroup), &group); err != nil && !apierrors.IsNotFound(err) {
		return "", drivers.NoEffect(d.explain(err))
	}
	for _, version := range []string{beta, alpha} {
		if slices.ContainsFunc(group.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v.Version == version }) {
			d.version.Store(&version)
			return version, nil
		}
	}
	return "", drivers.NoEffect(fmt.Errorf("the cluster at %s serves neither %s nor %s of %s: install agent-sandbox there, or choose another context",
		d.endpoint, beta, alpha, sandboxGroup))
}

// quiet keeps client-go from logging to stderr the errors that it also returns.
func quiet(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

func decode(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(quiet(ctx))
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

func (s scope) request(r resource) *rest.Request {
	prefix := "/apis"
	if r.Group == "" {
		prefix = "/api"
	}
	return s.rest.Get().AbsPath(path.Join(prefix, r.Group, r.Version)).NamespaceIfScoped(s.namespace, s.namespace != wholeCluster).Resource(r.Resource)
}

// absent reports whether err says that there is no such object. A cluster without the
// extensions has no claims, but any other resource that is not served is an error.
func absent(r resource, err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.Status().Details
	return r.Group == claimGroup || details != nil && details.Name != "" && !apierrors.IsUnexpectedServerError(err)
}

// get returns nil for an object that does not exist.
func get[T any](ctx context.Context, s scope, r resource, name string) (*T, error) {
	found := new(T)
	switch err := decode(ctx, s.request(r).Name(name), found); {
	case absent(r, err):
		return nil, nil
	case err != nil:
		return nil, drivers.NoEffect(s.explain(err))
	}
	return found, nil
}

type page[T any] struct {
	Metadata metav1.ListMeta
	Items    []*T
}

// list returns all pages as one.
func list[T any](ctx context.Context, s scope, r resource, labelSelector string) (page[T], error) {
	var all page[T]
	for {
		var next page[T]
		request := s.request(r).Param("limit", strconv.Itoa(pageSize)).
			Param("labelSelector", labelSelector).Param("continue", all.Metadata.Continue)
		if err := decode(ctx, request, &next); err != nil && !absent(r, err) {
			return page[T]{}, drivers.NoEffect(s.explain(err))
		}
		all = page[T]{next.Metadata, append(all.Items, next.Items...)}
		if all.Metadata.Continue == "" {
			return all, nil
		}
	}
}

// edit is a JSON merge patch, in which nil removes a field.
type edit struct {
	annotations, labels, spec object
	// metadata has the other fields of metadata.
	metadata object
}

func newEdit() edit { return edit{object{}, object{}, object{}, object{}} }

func (e edit) empty() bool { return len(e.annotations)+len(e.labels)+len(e.spec)+len(e.metadata) == 0 }

// annotated returns the annotations that m has once e is applied.
func (e edit) annotated(m *metadata) map[string]string {
	after := map[string]string{}
	maps.Copy(after, m.Annotations)
	for key, value := range e.annotations {
		if text, set := value.(string); set {
			after[key] = text
		} else {
			delete(after, key)
		}
	}
	return after
}

// patch applies e if the object is still exactly as it was read, and brings its
// resource version up to date.
func (s scope) patch(ctx context.Context, r resource, read *metadata, e edit) error {
	if e.empty() {
		return nil
	}
	e.fitDetails(read)
	meta := object{"resourceVersion": read.ResourceVersion, "annotations": e.annotations, "labels": e.labels}
	maps.Copy(meta, e.metadata)
	version, err := s.merge(ctx, r, read.Name, object{"metadata": meta, "spec": e.spec})
	if err == nil {
		read.ResourceVersion = version
	}
	return err
}

// merge sends a JSON merge patch, and returns the object's new resource version.
func (s scope) merge(ctx context.Context, r resource, name string, patch object) (version string, _ error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return "", drivers.NoEffect(err)
	}
	var options metav1.PatchOptions
	if s.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	patched, err := s.dynamic.Resource(r).Namespace(s.namespace).Patch(quiet(ctx), name, types.MergePatchType, body, options)
	if err != nil {
		return "", s.writeError(r, err)
	}
	return patched.GetResourceVersion(), nil
}

func (s scope) delete(ctx context.Context, r resource, name string, options metav1.DeleteOptions) error {
	return s.writeError(r, s.dynamic.Resource(r).Namespace(s.namespace).Delete(quiet(ctx), name, options))
}

// writeError gives errChanged if the object is no longer the one that was read.
func (s scope) writeError(r resource, err error) error {
	if apierrors.IsConflict(err) || absent(r, err) {
		return errChanged
	}
	return s.explain(err)
}
