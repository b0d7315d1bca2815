package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/local"
	"github.com/sandhold/sandhold/schema"
)

var _ interface {
	drivers.Detector
	drivers.Tracer
} = (*driver)(nil)

func (d *driver) Detect(ctx context.Context) error {
	switch err := decode(ctx, d.rest.Get().AbsPath("/apis", sandboxGroup), new(metav1.APIGroup)); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("agent-sandbox is %w", drivers.ErrNotInstalled)
	case err != nil:
		return d.explain(err)
	}
	return nil
}

// Trace finds a process by the container that its cgroup is named after. A pod can have that
// container only if it runs on this machine.
func (d *driver) Trace(ctx context.Context, clue drivers.Clue, names []string) ([]drivers.Ref, error) {
	var ids []string
	if clue.ContainerID != "" {
		ids = append(ids, clue.ContainerID)
	}
	for _, cgroup := range local.Containers(clue.PID) {
		ids = append(ids, cgroup.ContainerID)
	}
	if clue.Name == "" && clue.Pod == "" && len(ids) == 0 {
		return nil, nil
	}
	s, err := d.in(ctx, wholeCluster)
	if err != nil {
		return nil, err
	}
	o := &observation{scope: s, reach: d.reachOf(names)}
	var leads []place
	switch {
	case clue.Name != "":
		leads, err = o.traceName(ctx, clue.Name)
	case clue.Pod != "":
		leads, err = o.tracePod(ctx, clue.Pod)
	default:
		leads, err = o.traceContainers(ctx, ids)
	}
	if err != nil {
		return nil, err
	} else if denied := o.denied.err(func(string) bool { return !o.reach.everywhere }); denied != nil {
		return nil, denied
	}
	return d.follow(ctx, leads)
}

// follow returns the Sandboxes in those places, each under the name that Observe gives it.
func (d *driver) follow(ctx context.Context, leads []place) (found []drivers.Ref, _ error) {
	for _, lead := range leads {
		sb, err := d.Inspect(ctx, drivers.Ref{Name: lead.String()})
		if err != nil {
			return nil, err
		}
		if sb.Phase != schema.Missing && !slices.Contains(found, sb.Ref) {
			found = append(found, sb.Ref)
		}
	}
	return found, nil
}

// traceName finds the Sandboxes and the claims of that name.
func (o *observation) traceName(ctx context.Context, name string) (leads []place, _ error) {
	name, onlyClaims := strings.CutPrefix(name, schema.ClaimPrefix)
	claims, err := named[claim](ctx, o, o.scope.claims, name)
	for _, c := range claims {
		leads = append(leads, c.place())
	}
	if err != nil || onlyClaims {
		return leads, err
	}
	sandboxes, err := named[sandbox](ctx, o, o.scope.sandboxes, name)
	for _, sb := range sandboxes {
		leads = append(leads, sb.place())
	}
	return leads, err
}

// tracePod also finds a pod that a stop has removed, by the Sandbox that it was named after.
func (o *observation) tracePod(ctx context.Context, name string) (leads []place, _ error) {
	pods, err := named[pod](ctx, o, o.scope.pods, name)
	if err != nil {
		return nil, err
	}
	hasPod := map[string]bool{}
	for _, p := range pods {
		leads, hasPod[p.Namespace] = append(leads, p.leads()...), true
	}
	sandboxes, err := named[sandbox](ctx, o, o.scope.sandboxes, name)
	for _, sb := range sandboxes {
		if !hasPod[sb.Namespace] {
			leads = append(leads, sb.place())
		}
	}
	return leads, err
}

// leads returns the place of the pod's Sandbox, or nothing if the pod has no Sandbox.
func (p *pod) leads() []place {
	if name, _, owned := p.sandbox(); owned {
		return []place{{namespace: p.Namespace, name: name}}
	} else if p.orphanOf(p.Name) {
		return []place{{namespace: p.Namespace, name: p.Name}}
	}
	return nil
}

// podWithContainers is a pod with the IDs of its containers, and of those that they have replaced.
type podWithContainers struct {
	pod

	Status struct {
		ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []struct {
			ContainerID string
			LastState   struct{ Terminated struct{ ContainerID string } }
		}
	}
}

func (p *podWithContainers) has(prefix string) bool {
	for _, status := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses, p.Status.EphemeralContainerStatuses) {
		for _, spelled := range []string{status.ContainerID, status.LastState.Terminated.ContainerID} {
			if _, id, _ := strings.Cut(spelled, "://"); strings.HasPrefix(id, prefix) {
				return true
			}
		}
	}
	return false
}

func (o *observation) traceContainers(ctx context.Context, ids []string) (leads []place, _ error) {
	pods, err := search(ctx, o, func(ctx context.Context, s scope) (page[podWithContainers], error) {
		return list[podWithContainers](ctx, s, s.pods, nameHashLabel)
	})
	for _, p := range pods {
		if slices.ContainsFunc(ids, p.has) {
			leads = append(leads, p.leads()...)
		}
	}
	return leads, err
}

// named returns the objects of that name, which are at most one a namespace.
func named[T any](ctx context.Context, o *observation, r resource, name string) ([]*T, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil // Nothing has such a name, and in a selector it could mean something else.
	}
	return search(ctx, o, func(ctx context.Context, s scope) (found page[T], _ error) {
		if err := decode(ctx, s.request(r).Param("fieldSelector", "metadata.name="+name), &found); err != nil && !absent(r, err) {
			return found, drivers.NoEffect(s.explain(err))
		}
		return found, nil
	})
}

// search reads the namespaces that were asked for. For all of them, it tries the whole cluster first.
func search[T any](ctx context.Context, o *observation, read func(context.Context, scope) (page[T], error)) ([]*T, error) {
	namespaces := slices.DeleteFunc(slices.Collect(maps.Keys(o.reach.namespaces)), func(namespace string) bool { return !o.reach.namespaces[namespace] })
	if o.reach.everywhere {
		all, err := read(ctx, o.scope)
		if !errors.Is(err, drivers.ErrForbidden) {
			return all.Items, err
		}
		others, err := o.otherNamespaces(ctx, err)
		if err != nil {
			return nil, err
		}
		namespaces = append(namespaces, others...)
	}
	parts, err := inEach(ctx, distinct(namespaces), &o.denied, func(ctx context.Context, namespace string) ([]*T, error) {
		part, err := read(ctx, o.scope.at(namespace))
		return part.Items, err
	})
	return slices.Concat(parts...), err
}
