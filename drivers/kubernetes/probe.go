package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	// probeName is the one Sandbox that the shipped RBAC lets sandhold create.
	probeName = "sandhold-guard-probe"
	// probeProtectsStorage ends the probe's refusal by a policy that also matches deletes.
	// No dry run can show that more directly, for want of a held object to delete.
	probeProtectsStorage = "; its storage is protected"
)

// VerifyGuard probes each namespace where a hold was seen, or else the default one,
// since a policy may be bound to only some.
func (d *driver) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	var namespaces []string
	for namespace := range d.heldIn.Range {
		namespaces = append(namespaces, namespace.(string))
	}
	if slices.Sort(namespaces); len(namespaces) == 0 {
		namespaces = []string{cmp.Or(d.guardNamespace, d.namespace)}
	}
	all := drivers.GuardStatus{Verified: true, ProtectsStorage: true, Detail: refusedIn(namespaces...)}
	for _, namespace := range namespaces {
		status, err := d.probe(ctx, namespace)
		if !status.Verified {
			return status, err
		}
		all.ProtectsStorage = all.ProtectsStorage && status.ProtectsStorage
	}
	return all, nil
}

func refusedIn(namespaces ...string) string {
	return "the API server refused a dry run of starting a held Sandbox in " + strings.Join(namespaces, ", ")
}

// probe tries, as a dry run, to make a Sandbox that is both held and Running. It is an
// apply and not a create, because RBAC can confine only the former to one name.
func (d *driver) probe(ctx context.Context, namespace string) (drivers.GuardStatus, error) {
	s, err := d.in(ctx, namespace)
	if err != nil {
		return drivers.GuardStatus{}, err
	}
	marker, err := drivers.EncodeMarker(schema.Record{Name: namespace + "/" + probeName, Hold: schema.Hold{ID: "probe", Reason: "verifying the guard"}})
	if err != nil {
		return drivers.GuardStatus{}, err
	}
	type object = map[string]any
	probe := &unstructured.Unstructured{Object: object{
		"apiVersion": s.sandboxes.GroupVersion().String(),
		"kind":       "Sandbox",
		"metadata":   object{"name": probeName, "annotations": object{markerAnnotation: marker}},
		"spec":       object{"podTemplate": object{"spec": object{"containers": []any{object{"name": "probe", "image": "probe"}}}}},
	}}
	_, err = d.dynamic.Resource(s.sandboxes).Namespace(namespace).
		Apply(quiet(ctx), probeName, probe, metav1.ApplyOptions{FieldManager: fieldManager, DryRun: []string{metav1.DryRunAll}})

	switch refusal, refused := guardRefusal(err); {
	case refused:
		return drivers.GuardStatus{Verified: true, ProtectsStorage: strings.HasSuffix(refusal, probeProtectsStorage), Detail: refusedIn(namespace)}, nil
	case err == nil:
		return drivers.GuardStatus{Detail: "the API server accepted a dry run of starting a held Sandbox in " + namespace}, nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsNotFound(err):
		return drivers.GuardStatus{Detail: fmt.Sprintf("the dry run in %s did not reach the guard: %v", namespace, d.explain(err))}, nil
	default:
		return drivers.GuardStatus{}, d.explain(err)
	}
}
