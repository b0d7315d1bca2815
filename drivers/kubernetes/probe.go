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
	// volumesProbeAnnotation makes the policy for volumes refuse the probe.
	volumesProbeAnnotation = "sandhold.github.io/probe-volumes"
)

// A guard ends its refusal of the probe with those of these phrases that are true of it, in this
// order. A dry run cannot test its rules for deletes, because there may be no held object to delete.
const (
	// checksDeleter: deleting a held sandbox takes [releaseVerb]. The first release's guard lacks this rule.
	checksDeleter = "; only a releaser deletes it"
	// hasVolumesPolicy: the policy for volumes was installed with the guard.
	hasVolumesPolicy = "; its volumes have a policy"
	// refusesDeletes: only sandhold delete removes a held sandbox.
	refusesDeletes = "; its storage is protected"
)

// VerifyGuard probes each namespace where a hold was seen, or else the default one,
// since a policy may be bound to only some.
func (d *driver) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	var namespaces []string
	for namespace := range d.heldIn.Range {
		namespaces = append(namespaces, namespace.(string))
	}
	if slices.Sort(namespaces); len(namespaces) == 0 {
		namespaces = []string{cmp.Or(d.guardNamespace, d.home)}
	}
	findings, err := inEach(ctx, namespaces, &denials{}, d.probe)
	if err != nil {
		return drivers.GuardStatus{}, err
	}
	all := drivers.GuardStatus{Verified: true, ProtectsStorage: true}
	var caveat string
	for i, found := range findings {
		if !found.Verified {
			return found.GuardStatus, nil
		}
		all.ProtectsStorage = all.ProtectsStorage && found.ProtectsStorage
		if found.refusesDeletes && !found.ProtectsStorage {
			caveat = ". It does not protect the volumes in " + namespaces[i] + ": install it again with --protect-storage"
		} else if !found.checksDeleter {
			caveat = ". It is from an older sandhold, and lets an account that may not release a hold delete the held sandbox: install it again"
		}
	}
	all.Detail = refusedIn(namespaces...) + caveat
	return all, nil
}

func refusedIn(namespaces ...string) string {
	return "the API server refused a dry run of starting a held Sandbox in " + strings.Join(namespaces, ", ")
}

// finding is what the probes of one namespace show.
type finding struct {
	drivers.GuardStatus
	// These say whether the guard's refusal had the phrase of the same name.
	checksDeleter, refusesDeletes bool
}

// probe tries, as a dry run, to make a Sandbox that is both held and Running.
func (d *driver) probe(ctx context.Context, namespace string) (finding, error) {
	s, err := d.in(ctx, namespace)
	if err != nil {
		return finding{}, err
	}
	marker, err := drivers.EncodeMarker(schema.Record{Name: namespace + "/" + probeName, Hold: schema.Hold{ID: "probe", Reason: "verifying the guard"}})
	if err != nil {
		return finding{}, err
	}
	err = s.tryProbe(ctx, markerAnnotation, marker)
	refusal, refused := guardRefusal(err)

	var found finding
	switch {
	case refused:
		found.Detail = refusedIn(namespace)
		found.checksDeleter = strings.Contains(refusal, checksDeleter)
		found.refusesDeletes = strings.HasSuffix(refusal, refusesDeletes)
		if strings.HasSuffix(refusal, hasVolumesPolicy+refusesDeletes) {
			if found.ProtectsStorage, err = s.protectsVolumes(ctx); err != nil {
				return finding{}, err
			}
		}
		found.Verified = true
	case err == nil:
		found.Detail = "the API server accepted a dry run of starting a held Sandbox in " + namespace
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsNotFound(err):
		found.Detail = fmt.Sprintf("the dry run in %s did not reach the guard: %v", namespace, d.explain(err))
	default:
		return finding{}, d.explain(err)
	}
	return found, nil
}

// protectsVolumes probes the policy for volumes. The API server does not consult that in
// a namespace without Sandboxes, where there is nothing to protect either.
func (s scope) protectsVolumes(ctx context.Context) (bool, error) {
	err := s.tryProbe(ctx, volumesProbeAnnotation, "true")
	if _, refused := guardRefusal(err); refused {
		return true, nil
	}
	if err != nil {
		return false, nil // Such as a policy that cannot be evaluated yet.
	}
	var first page[struct{}]
	if err := decode(ctx, s.request(s.sandboxes).Param("limit", "1"), &first); err != nil {
		return false, s.explain(err)
	}
	return len(first.Items) == 0, nil
}

// tryProbe is an apply and not a create, because RBAC can confine only the former to one
// name. It is forced, in case someone has made a real Sandbox with that name.
func (s scope) tryProbe(ctx context.Context, annotation, value string) error {
	spec := object{"podTemplate": object{"spec": object{"containers": []any{object{"name": "probe", "image": "probe"}}}}}
	if s.sandboxes.Version == beta {
		spec["operatingMode"] = string(schema.ModeRunning)
	}
	probe := &unstructured.Unstructured{Object: object{
		"apiVersion": s.sandboxes.GroupVersion().String(),
		"kind":       "Sandbox",
		"metadata":   object{"name": probeName, "annotations": object{annotation: value}},
		"spec":       spec,
	}}
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}}
	_, err := s.dynamic.Resource(s.sandboxes).Namespace(s.namespace).Apply(quiet(ctx), probeName, probe, options)
	return err
}
