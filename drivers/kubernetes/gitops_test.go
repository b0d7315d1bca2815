//go:build e2e

package kubernetes_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// These tests send what Argo CD and Flux send, with the administrator's rights that both usually
// have. Argo CD calls kubectl's own code. Neither tool runs here.
const (
	argoApply      = "apply --field-manager argocd-controller"
	argoServerSide = "apply --server-side --force-conflicts --field-manager argocd-controller"
	argoReplace    = "replace"
	argoRecreate   = "replace --force"
	fluxApply      = "apply --server-side --force-conflicts --field-manager kustomize-controller"
	prune          = "delete --cascade=foreground"
)

// inGit is a manifest that asks for all that a hold forbids. No node takes its pod, which spares the machine.
const inGit = `{"apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox", "metadata": {"name": "%s"}, "spec": {
  "operatingMode": "Running", "shutdownPolicy": "Delete", "shutdownTime": "2099-01-01T00:00:00Z",
  "podTemplate": {"spec": {"nodeSelector": {"no": "node"}, "containers": [{"name": "main", "image": "` + kuberig.Image + `"}]}}}}`

// settings turn the manifest in git into the one that a tool sends.
type settings func(f *fixture, name string) string

func defaults(_ *fixture, name string) string { return fmt.Sprintf(inGit, name) }

func (f *fixture) example(name string, spec any) {
	f.Helper()
	text, err := os.ReadFile("../../examples/gitops/" + name)
	f.must(err)
	var file struct{ Spec yaml.Node }
	f.must(yaml.Unmarshal(text, &file))
	f.must(file.Spec.Decode(spec))
}

// argoExample gives each ignored field its live value, as RespectIgnoreDifferences does.
func argoExample(f *fixture, name string) string {
	var application struct {
		Ignored []struct {
			Kind     string
			Pointers []string `yaml:"jsonPointers"`
		} `yaml:"ignoreDifferences"`
	}
	f.example("argocd.yaml", &application)
	live := f.Kubectl(f, "get", "sandbox", name, "--ignore-not-found", "--output", "jsonpath={.spec}")
	if live == "" {
		return defaults(f, name)
	}
	var manifest, liveSpec map[string]any
	f.must(json.Unmarshal([]byte(defaults(f, name)), &manifest))
	f.must(json.Unmarshal([]byte(live), &liveSpec))
	for _, ignored := range application.Ignored {
		for _, pointer := range ignored.Pointers {
			if field := strings.TrimPrefix(pointer, "/spec/"); ignored.Kind == "Sandbox" {
				manifest["spec"].(map[string]any)[field] = liveSpec[field]
			}
		}
	}
	text, err := json.Marshal(manifest)
	f.must(err)
	return string(text)
}

// fluxExample has kustomize apply the example's patches, as Flux does.
func fluxExample(f *fixture, name string) string {
	var kustomization struct{ Patches []any }
	f.example("flux.yaml", &kustomization)
	text, err := json.Marshal(map[string]any{"resources": []string{"sandbox.json"}, "patches": kustomization.Patches})
	f.must(err)
	dir := f.TempDir()
	f.must(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), text, 0o600))
	f.must(os.WriteFile(filepath.Join(dir, "sandbox.json"), []byte(defaults(f, name)), 0o600))
	return f.Kubectl(f, "kustomize", dir)
}

func (f *fixture) send(request, manifest string) error {
	_, err := f.Try(manifest, append(strings.Fields(request), "--filename", "-")...)
	return err
}

// syncWhileHeld deploys a Sandbox, holds it, sends one more request, and says what became of the Sandbox.
func (f *fixture) syncWhileHeld(name string, with settings, request string) string {
	f.Helper()
	first := request
	if !strings.HasPrefix(request, "apply") {
		first = "create"
	}
	f.must(f.send(first, with(f, name)))
	sb := f.inspect(f.ref(name))
	hold := record(sb, "INC-1", schema.Active)
	hold.Reason = "it wrote to a disk that is immutable"
	f.must(f.driver.Mark(f.ctx, sb, []schema.Record{hold}))
	f.must(f.driver.DisarmDisposal(f.ctx, sb))
	f.await(sb.Ref, schema.Suspended) // The controller has stopped writing, so a replace meets no conflict.

	// Before Flux applies, it takes over the fields of these managers, and so would drop the marker.
	if managers := f.field("sandbox/"+name, ".metadata.managedFields[*].manager"); first == fluxApply && regexp.MustCompile(`kubectl|before-first-apply`).MatchString(managers) {
		f.Errorf("Flux would take over one of the field managers %s", managers)
	}
	if err := f.send(request, with(f, name)); err != nil {
		f.fails(err, "denied request: sandhold: ")
		if regexp.MustCompile(`is\simmutable|immutable\sfield`).MatchString(err.Error()) {
			f.Errorf("Flux with force would delete the Sandbox after the refusal %v", err)
		}
		return "refused"
	}
	now := f.Kubectl(f, "get", "sandbox", name, "--ignore-not-found", "--output", "jsonpath={.metadata.uid} {.spec.operatingMode} {.spec.shutdownPolicy}")
	switch marked := len(f.markers(sb)) > 0; {
	case !strings.HasPrefix(now, sb.NativeID):
		return "deleted"
	case strings.HasSuffix(now, " Suspended Retain"):
		return map[bool]string{true: "held", false: "erased"}[marked]
	default:
		return map[bool]string{true: "started", false: "erased and started"}[marked]
	}
}

// TestSyncsOfAHeldSandbox has the table of docs/cluster.md.
func TestSyncsOfAHeldSandbox(t *testing.T) {
	for column, guard := range []*drivers.GuardOptions{nil, {}, {ProtectStorage: true}} {
		t.Run([]string{"no guard", "guard", "protect storage"}[column], func(t *testing.T) {
			f := parallel(t)
			if guard != nil {
				f.guard(*guard)
			}
			for row, sync := range []struct {
				with    settings
				request string
				want    [3]string
			}{
				{argoExample, argoApply, [3]string{"held", "held", "held"}},
				{argoExample, argoServerSide, [3]string{"held", "held", "held"}},
				{fluxExample, fluxApply, [3]string{"held", "held", "held"}},
				{defaults, argoApply, [3]string{"started", "refused", "refused"}},
				{defaults, fluxApply, [3]string{"started", "refused", "refused"}},
				{defaults, argoReplace, [3]string{"erased and started", "refused", "refused"}},
				{argoExample, argoReplace, [3]string{"erased", "refused", "refused"}},
				{defaults, argoRecreate, [3]string{"deleted", "deleted", "refused"}},
				{defaults, prune, [3]string{"deleted", "deleted", "refused"}},
			} {
				if got := f.syncWhileHeld(fmt.Sprint("box", row), sync.with, sync.request); got != sync.want[column] {
					t.Errorf("row %d, %s: the sandbox is %s, want %s", row, sync.request, got, sync.want[column])
				}
			}
		})
	}
}
