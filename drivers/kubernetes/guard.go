package kubernetes

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/sandhold/sandhold/drivers"
)

var (
	//go:embed guard.yaml
	guardTemplate string
	//go:embed guard_volumes.yaml
	volumesTemplate string
)

const (
	// recordPattern matches one record as [drivers.EncodeMarker] writes it, and no other
	// spelling, so that the policy and a JSON parser cannot read one text differently.
	recordPattern = `\{"name":"[!#-[\]-~]+","id":"[\w.-]+","state":"(Active|Released|Closed)"` +
		`(,"(reason|actor|createdAt|released(By|At))":"([^"\\]|\\.)*")*(,"freeze":true)?}`

	fieldManager = "sandhold"
	// policyDelay bounds the wait for the API server, which reloads policies every second.
	policyDelay = 30 * time.Second
)

func (d *driver) GuardFiles(opts drivers.GuardOptions) ([]drivers.GuardFile, error) {
	templates := guardTemplate
	if opts.ProtectStorage {
		templates += "---\n" + volumesTemplate
	}
	manifest, err := d.guardManifest(templates, beta, opts)
	if err != nil {
		return nil, err
	}
	return []drivers.GuardFile{{
		Path: "sandhold-guard.yaml", Content: manifest,
		Note: "apply it with kubectl; releasing a hold then takes the ClusterRole sandhold-releaser",
	}}, nil
}

// guardManifest fills in a template. Version is that of the Sandbox API.
func (d *driver) guardManifest(text, version string, opts drivers.GuardOptions) (string, error) {
	name := "sandhold"
	if d.guardNamespace != "" {
		if err := checkNamespace(d.guardNamespace); err != nil {
			return "", fmt.Errorf("SANDHOLD_GUARD_NAMESPACE: %w", err)
		}
		name += "-" + d.guardNamespace
	}
	abilities := checksDeleter
	if opts.ProtectStorage {
		abilities += hasVolumesPolicy + refusesDeletes
	}
	var manifest strings.Builder
	err := template.Must(template.New("guard").Parse(text)).Execute(&manifest, object{
		"Name": name, "Namespace": d.guardNamespace, "ProtectStorage": opts.ProtectStorage, "Version": version,
		"Marker": markerAnnotation, "Delete": deleteAnnotation, "Record": recordPattern,
		"Probe": probeName, "VolumesProbe": volumesProbeAnnotation, "Abilities": abilities,
	})
	return manifest.String(), err
}

// guardPart is a policy or its binding, as it should be and as it is.
type guardPart struct {
	client     dynamic.ResourceInterface
	want, live *unstructured.Unstructured
}

func (p guardPart) String() string { return p.want.GetKind() + " " + p.want.GetName() }

// guardParts returns the policy and the binding of one template.
func (d *driver) guardParts(ctx context.Context, text, version string, opts drivers.GuardOptions) ([]guardPart, error) {
	manifest, err := d.guardManifest(text, version, opts)
	if err != nil {
		return nil, err
	}
	var parts []guardPart
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for _, plural := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
		p := guardPart{want: &unstructured.Unstructured{}}
		if err := decoder.Decode(p.want); err != nil {
			return nil, err
		}
		r := p.want.GroupVersionKind().GroupVersion().WithResource(plural)
		p.client = d.dynamic.Resource(r)
		switch p.live, err = p.client.Get(quiet(ctx), p.want.GetName(), metav1.GetOptions{}); {
		case absent(r, err):
			p.live = nil
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("the cluster at %s does not serve %s: the guard needs Kubernetes 1.30 or later", d.endpoint, plural)
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("%w: run this as a cluster administrator, or give an administrator the output of sandhold guard print", err)
		case err != nil:
			return nil, d.explain(err)
		}
		parts = append(parts, p)
	}
	return parts, nil
}

func (d *driver) PlanInstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	version, err := d.servedVersion(ctx)
	if err != nil {
		return nil, err
	}
	parts, err := d.guardParts(ctx, guardTemplate, version, opts)
	if err != nil {
		return nil, err
	}
	if opts.ProtectStorage {
		volumeParts, err := d.guardParts(ctx, volumesTemplate, version, opts)
		if err != nil {
			return nil, err
		}
		// The main policy comes last, because its refusal of the probe claims that the other is installed.
		steps := d.applySteps(slices.Concat(volumeParts, parts))
		return d.thenAwait(steps, "enforces it", func(found finding) bool { return found.checksDeleter && found.ProtectsStorage }), nil
	}

	removals, err := d.planVolumesRemoval(ctx)
	if err != nil {
		return nil, err
	}
	steps, outcome := slices.Concat(d.applySteps(parts), removals), "enforces it"
	if len(removals) > 0 || parts[0].live != nil && strings.Contains(fmt.Sprint(parts[0].live.Object["spec"]), refusesDeletes) {
		outcome = "NO LONGER PROTECTS the storage of held sandboxes; to keep that, pass --protect-storage"
	}
	return d.thenAwait(steps, outcome, func(found finding) bool { return found.checksDeleter && !found.refusesDeletes }), nil
}

func (d *driver) PlanUninstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	parts, err := d.guardParts(ctx, guardTemplate, beta, opts)
	if err != nil {
		return nil, err
	}
	removals, err := d.planVolumesRemoval(ctx)
	if err != nil {
		return nil, err
	}
	steps := slices.Concat(removals, d.deleteSteps(parts))
	return d.thenAwait(steps, "no longer enforces it", func(found finding) bool { return !found.Verified }), nil
}

// planVolumesRemoval has no steps for a user whose rights end at the main policy's name.
// Such a user cannot have installed the policy for volumes.
func (d *driver) planVolumesRemoval(ctx context.Context) ([]drivers.GuardStep, error) {
	parts, err := d.guardParts(ctx, volumesTemplate, beta, drivers.GuardOptions{})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return d.deleteSteps(parts), err
}

func (d *driver) applySteps(parts []guardPart) []drivers.GuardStep {
	var steps []drivers.GuardStep
	for _, p := range parts {
		verb := "create "
		if p.live != nil {
			verb = "update "
		}
		if p.live != nil && reflect.DeepEqual(p.live.Object["spec"], p.want.Object["spec"]) {
			continue
		}
		steps = append(steps, drivers.GuardStep{Summary: verb + p.String(), Do: func(ctx context.Context) error {
			_, err := p.client.Apply(quiet(ctx), p.want.GetName(), p.want, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
			return d.explain(err)
		}})
	}
	return steps
}

func (d *driver) deleteSteps(parts []guardPart) []drivers.GuardStep {
	var steps []drivers.GuardStep
	for _, p := range slices.Backward(parts) {
		if p.live == nil {
			continue
		}
		steps = append(steps, drivers.GuardStep{Summary: "delete " + p.String(), Do: func(ctx context.Context) error {
			if err := p.client.Delete(quiet(ctx), p.want.GetName(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				return d.explain(err)
			}
			return nil
		}})
	}
	return steps
}

// thenAwait adds a last step to any others, since a policy takes effect after its write.
func (d *driver) thenAwait(steps []drivers.GuardStep, outcome string, reached func(finding) bool) []drivers.GuardStep {
	if len(steps) == 0 {
		return nil
	}
	return append(steps, drivers.GuardStep{Summary: "wait until the API server " + outcome, Do: func(ctx context.Context) error {
		var found finding
		err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, policyDelay, true, func(ctx context.Context) (_ bool, err error) {
			found, err = d.probe(ctx, cmp.Or(d.guardNamespace, d.home))
			return reached(found), err
		})
		if wait.Interrupted(err) {
			return fmt.Errorf("the change was written, but has not taken effect yet: %s", cmp.Or(found.Detail, err.Error()))
		}
		return err
	}})
}
