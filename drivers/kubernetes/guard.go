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

//go:embed guard.yaml
var guardTemplate string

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
	manifest, err := d.guardManifest(opts)
	if err != nil {
		return nil, err
	}
	return []drivers.GuardFile{{
		Path: "sandhold-guard.yaml", Content: manifest,
		Note: "apply it with kubectl; releasing a hold then takes the ClusterRole sandhold-releaser",
	}}, nil
}

func (d *driver) guardManifest(opts drivers.GuardOptions) (string, error) {
	name := "sandhold"
	if d.guardNamespace != "" {
		if err := checkNamespace(d.guardNamespace); err != nil {
			return "", fmt.Errorf("SANDHOLD_GUARD_NAMESPACE: %w", err)
		}
		name += "-" + d.guardNamespace
	}
	var manifest strings.Builder
	err := template.Must(template.New("guard").Parse(guardTemplate)).Execute(&manifest, map[string]any{
		"Name": name, "Namespace": d.guardNamespace, "ProtectStorage": opts.ProtectStorage,
		"Marker": markerAnnotation, "Delete": deleteAnnotation, "Record": recordPattern,
		"Probe": probeName, "ProtectsStorage": probeProtectsStorage,
	})
	return manifest.String(), err
}

// guardPart is the policy or its binding, as it should be and as it is.
type guardPart struct {
	client     dynamic.ResourceInterface
	want, live *unstructured.Unstructured
}

func (p guardPart) String() string { return p.want.GetKind() + " " + p.want.GetName() }

func (d *driver) guardParts(ctx context.Context, opts drivers.GuardOptions) ([]guardPart, error) {
	manifest, err := d.guardManifest(opts)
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
			return nil, fmt.Errorf("%w: run this as a cluster administrator, or hand one the output of sandhold guard print", err)
		case err != nil:
			return nil, d.explain(err)
		}
		parts = append(parts, p)
	}
	return parts, nil
}

func (d *driver) PlanInstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	if _, err := d.servedVersion(ctx); err != nil {
		return nil, err
	}
	parts, err := d.guardParts(ctx, opts)
	if err != nil {
		return nil, err
	}
	var steps []drivers.GuardStep
	for _, p := range parts {
		verb := "create "
		if p.live != nil {
			if verb = "update "; reflect.DeepEqual(p.live.Object["spec"], p.want.Object["spec"]) {
				continue
			}
		}
		steps = append(steps, drivers.GuardStep{Summary: verb + p.String(), Do: func(ctx context.Context) error {
			_, err := p.client.Apply(quiet(ctx), p.want.GetName(), p.want, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
			return d.explain(err)
		}})
	}
	return d.thenAwait(steps, "enforces it", func(status drivers.GuardStatus) bool {
		return status.Verified && (status.ProtectsStorage || !opts.ProtectStorage)
	}), nil
}

func (d *driver) PlanUninstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	parts, err := d.guardParts(ctx, opts)
	if err != nil {
		return nil, err
	}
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
	return d.thenAwait(steps, "no longer enforces it", func(status drivers.GuardStatus) bool { return !status.Verified }), nil
}

// thenAwait adds a last step to any others, since a policy takes effect after its write.
func (d *driver) thenAwait(steps []drivers.GuardStep, outcome string, reached func(drivers.GuardStatus) bool) []drivers.GuardStep {
	if len(steps) == 0 {
		return nil
	}
	return append(steps, drivers.GuardStep{Summary: "wait until the API server " + outcome, Do: func(ctx context.Context) error {
		var status drivers.GuardStatus
		err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, policyDelay, true, func(ctx context.Context) (_ bool, err error) {
			status, err = d.probe(ctx, cmp.Or(d.guardNamespace, d.namespace))
			return reached(status), err
		})
		if wait.Interrupted(err) {
			return fmt.Errorf("the change is written, but not seen to take effect: %s", cmp.Or(status.Detail, err.Error()))
		}
		return err
	}})
}
