//go:build e2e

package kubernetes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// alphaCRD has the fields of agent-sandbox v0.4 that the driver uses.
const alphaCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sandboxes.agents.x-k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: agents.x-k8s.io
  scope: Namespaced
  names: {plural: sandboxes, singular: sandbox, kind: Sandbox}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                replicas: {type: integer, default: 1, minimum: 0, maximum: 1}
                podTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

func TestTheServedVersionIsDiscovered(t *testing.T) {
	t.Parallel()
	f := newFixture(t, kuberig.BootBare(t))
	_, err := f.driver.Observe(f.ctx, nil)
	f.refuses(err, "serves neither v1beta1 nor v1alpha1")
	_, err = f.driver.Inspect(f.ctx, f.ref("box"))
	f.refuses(err, "install agent-sandbox")

	f.Apply(t, alphaCRD)
	rig.Eventually(t, func() error {
		_, err := f.Try("{apiVersion: agents.x-k8s.io/v1alpha1, kind: Sandbox, metadata: {name: box}, spec: {}}", "create", "--validate=false", "--filename", "-")
		return err
	})
	f.guard(drivers.GuardOptions{})
	sb := f.expect(f.ref("box"), schema.Starting, "")
	if got := f.inspect(f.ref("claim:box")).Phase; got != schema.Missing {
		t.Errorf("without the extensions a claim is %s", got)
	}

	f.must(f.mark(sb, "INC-1", schema.Active))
	f.contains(f.field("sandbox/box", ".spec.replicas"), "0")
	f.expect(sb.Ref, schema.Stopping, "has not acknowledged")
	// The test answers as a v0.4 controller does, which calls a suspended Sandbox Ready.
	f.patch("sandbox/box", fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": %s}]}}`,
		f.field("sandbox/box", ".metadata.generation")), "--subresource", "status")
	f.refuses(f.driver.Resume(f.ctx, f.expect(sb.Ref, schema.Suspended, "")), "the guard refused")
	f.must(f.mark(sb, "INC-1", schema.Closed))
	f.must(f.driver.Resume(f.ctx, f.inspect(sb.Ref)))
	f.contains(f.field("sandbox/box", ".spec.replicas"), "1")

	// An API that has gone is an error, and does not make its sandboxes Missing.
	f.Kubectl(t, "delete", "crd", "sandboxes.agents.x-k8s.io")
	rig.Eventually(t, func() error {
		if _, err := f.driver.Inspect(f.ctx, sb.Ref); !strings.Contains(fmt.Sprint(err), "serves neither") {
			return fmt.Errorf("without the CRD, Inspect gives the error %w", err)
		}
		return nil
	})
}

func TestTheExampleIsValid(t *testing.T) {
	f := parallel(t)
	f.Kubectl(t, "apply", "--dry-run=server", "--validate=strict", "--filename", "../../examples/kubernetes/manifests.yaml")
}
