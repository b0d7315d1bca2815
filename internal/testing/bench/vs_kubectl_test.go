//go:build e2e

package bench

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/base/kubeconfig"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// The file's name makes these the last benchmarks, since the cluster stays up once booted.
func BenchmarkPlanAgainstKubectl(b *testing.B) {
	const size = 1000
	engine := kuberig.Boot(b)
	d := newDesk(b, engine.Env())
	d.write("sandboxes.yaml", "", `---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: box-%d}
spec:
  operatingMode: Suspended
  podTemplate: {spec: {containers: [{name: main, image: "`+kuberig.Image+`"}]}}
`, size)
	d.run("kubectl", "--kubeconfig", rig.Lookup(d.env)("RIG_ADMIN_KUBECONFIG"), "apply", "--filename", "sandboxes.yaml")
	awaitSuspended(b, engine, size)
	d.run("sandhold", "apply", "--auto-approve")

	plan := d.timing("sandhold", "plan", "--detailed-exitcode")
	b.Run("RawList", func(*testing.B) {
		took := race(15, plan, d.timing("kubectl", "get", "--raw", "/apis/agents.x-k8s.io/v1beta1/namespaces/"+engine.Namespace+"/sandboxes"))
		figure("no-op plan, 1,000 Sandboxes: sandhold / one raw list", took[0].median(), took[1].median(), "ms")
	})
	b.Run("Diff", func(*testing.B) {
		took := race(3, d.timing("kubectl", "diff", "--filename", "sandboxes.yaml"), plan)
		figure("no-op plan, 1,000 Sandboxes: kubectl diff / sandhold", took[0].median(), took[1].median(), "ms")
	})
}

// The floor is the four lists that the plan needs, fetched and not decoded.
func BenchmarkPlanAcrossNamespaces(b *testing.B) {
	const namespaces, size = 100, 1000
	engine := kuberig.Boot(b)
	var manifests strings.Builder
	for i := range size {
		if i < namespaces {
			fmt.Fprintf(&manifests, "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: team-%d}\n", i)
		}
		fmt.Fprintf(&manifests, `---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: box-%d, namespace: team-%d, labels: {tier: dev}}
spec:
  operatingMode: Suspended
  podTemplate: {spec: {containers: [{name: main, image: %q}]}}
`, i, i%namespaces, kuberig.Image)
	}
	engine.Apply(b, manifests.String())
	awaitSuspended(b, engine, size)

	d := newDesk(b, []string{"KUBECONFIG=" + engine.ClusterUser(b, kuberig.Read)})
	d.write("sandboxes.yaml", `sandboxes: {dev: {target: kubernetes, namespace: "*", match: {labels: {tier: dev}}, mode: Suspended}}`, "", 0)
	if plan := d.run("sandhold", "plan"); !strings.Contains(plan, "1000 unchanged") {
		b.Fatal(plan)
	}
	// kubectl pays for its start four times. curl shows what the server and the wire take.
	config, _, err := kubeconfig.Load(schema.Target{}, rig.Lookup(d.env))
	rig.Must(b, err)
	curl := []string{"curl", "--silent", "--fail", "--cacert", config.CAFile, "--oauth2-bearer", config.BearerToken}
	paths := []string{"/apis/agents.x-k8s.io/v1beta1/sandboxes", "/apis/extensions.agents.x-k8s.io/v1beta1/sandboxclaims", "/api/v1/pods", "/api/v1/persistentvolumeclaims"}
	for _, path := range paths {
		curl = append(curl, "--output", os.DevNull, config.Host+path)
	}
	kubectl := func() (took time.Duration) {
		for _, path := range paths {
			took += d.timing("kubectl", "get", "--raw", path)()
		}
		return took
	}
	took := race(15, d.timing("sandhold", "plan", "--detailed-exitcode"), kubectl, d.timing(curl...))
	figure("no-op plan, 100 namespaces: sandhold / its four lists by kubectl", took[0].median(), took[1].median(), "ms")
	figure("no-op plan, 100 namespaces: sandhold / its four lists by one curl", took[0].median(), took[2].median(), "ms")
}

func awaitSuspended(b *testing.B, engine *kuberig.Engine, size int) {
	b.Helper()
	rig.Eventually(b, func() error {
		conditions := engine.Kubectl(b, "get", "sandboxes", "--all-namespaces", "--output", `jsonpath={..conditions[?(@.type=="Suspended")].status}`)
		if strings.Count(conditions, "True") < size {
			return errors.New("the controller has not caught up")
		}
		return nil
	})
}
