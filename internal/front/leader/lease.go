package leader

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"

	"github.com/sandhold/sandhold/internal/base/kubeconfig"
	"github.com/sandhold/sandhold/schema"
)

var errTaken = errors.New("another replica holds it")

// lease is one replica's view of the Lease. One goroutine uses it at a time.
type lease struct {
	client         dynamic.ResourceInterface
	name, identity string
	// version has been the Lease's since seenAt, by this machine's clock. The times in the
	// Lease come from other machines' clocks, so they are never compared with it.
	version string
	seenAt  time.Time
}

func openLease(fullName, identity string, getenv func(string) string) (*lease, error) {
	namespace, name, _ := strings.Cut(fullName, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q is not a lease: write NAMESPACE/NAME", fullName)
	}
	config, _, err := kubeconfig.Load(schema.Target{Driver: schema.Kubernetes}, getenv)
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the lease %s: %w", fullName, err)
	}
	leases := kubeschema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
	return &lease{client: client.Resource(leases).Namespace(namespace), name: name, identity: identity}, nil
}

// quiet keeps client-go from writing to stderr, where it might wait.
func quiet(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

func (l *lease) get(ctx context.Context) (*unstructured.Unstructured, error) {
	return l.client.Get(quiet(ctx), l.name, metav1.GetOptions{})
}

// specOf returns the Lease's own spec, to read or to change.
func specOf(object *unstructured.Unstructured) map[string]any {
	spec, ok := object.Object["spec"].(map[string]any)
	if !ok {
		spec = map[string]any{}
		object.Object["spec"] = spec
	}
	return spec
}

// claim takes the lease or renews it. Its write fails if the Lease has changed since its read.
func (l *lease) claim(ctx context.Context) error {
	object, err := l.get(ctx)
	if apierrors.IsNotFound(err) {
		object = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}}
		object.SetName(l.name)
		l.sign(specOf(object))
		_, err = l.client.Create(quiet(ctx), object, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	if object.GetResourceVersion() != l.version {
		l.version, l.seenAt = object.GetResourceVersion(), time.Now()
	}
	spec := specOf(object)
	holder, _ := spec["holderIdentity"].(string)
	seconds, _ := spec["leaseDurationSeconds"].(int64)
	if holder != "" && holder != l.identity && time.Since(l.seenAt) < time.Duration(seconds)*time.Second {
		return errTaken
	}
	if holder != l.identity {
		transitions, _ := spec["leaseTransitions"].(int64)
		spec["leaseTransitions"] = transitions + 1
	}
	l.sign(spec)
	_, err = l.client.Update(quiet(ctx), object, metav1.UpdateOptions{})
	return err
}

func (l *lease) sign(spec map[string]any) {
	now := time.Now().UTC().Format(metav1.RFC3339Micro)
	if spec["holderIdentity"] != l.identity {
		spec["acquireTime"] = now
	}
	spec["holderIdentity"] = l.identity
	spec["leaseDurationSeconds"] = int64(leaseDuration / time.Second)
	spec["renewTime"] = now
}

// release spares the next leader its wait. Should that fail, the lease runs out anyway.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	object, err := l.get(ctx)
	if err != nil || specOf(object)["holderIdentity"] != l.identity {
		return
	}
	specOf(object)["holderIdentity"] = ""
	_, _ = l.client.Update(quiet(ctx), object, metav1.UpdateOptions{})
}
