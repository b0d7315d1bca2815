//go:build e2e

package bench

import (
	"errors"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
)

// The file's name makes this the last benchmark, since the cluster stays up once booted.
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
	rig.Eventually(b, func() error {
		if strings.Count(engine.Kubectl(b, "get", "sandboxes", "--output", `jsonpath={..conditions[?(@.type=="Suspended")].status}`), "True") < size {
			return errors.New("the controller has not caught up")
		}
		return nil
	})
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
