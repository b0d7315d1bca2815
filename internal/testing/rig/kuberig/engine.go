//go:build e2e

// Package kuberig boots a real one-node Kubernetes cluster with the upstream
// agent-sandbox controller. A test binary has one cluster, and each test a namespace.
package kuberig

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/drivers/kubernetes"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// Kinds returns the one version of Kubernetes that is tested.
func Kinds() []rig.Kind {
	return []rig.Kind{{Name: "kubernetes", Driver: schema.Kubernetes, Boot: func(t testing.TB) rig.Engine { return Boot(t) }}}
}

// Engine is one namespace. Its methods act as an administrator, and Env as the user of
// deploy/kubernetes/rbac.yaml, who may also release holds and manage the namespace's guard.
type Engine struct {
	*proxy
	Namespace string

	cluster                         *cluster
	userKubeconfig, adminKubeconfig string
}

const extraRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: releaser}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandhold-releaser}
subjects: [{kind: ServiceAccount, name: sandhold}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [sandhold-%[1]s, sandhold-%[1]s.volumes]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, name: sandhold, namespace: %[1]s}]
`

// Boot returns a new namespace of the shared cluster, whose pods end with the test.
func Boot(t testing.TB) *Engine {
	t.Helper()
	e := newEngine(t, sharedCluster(t))
	t.Cleanup(func() {
		// What a guard refuses to delete is held, so it has no pod.
		_, _ = e.Try("", "delete", "sandboxwarmpools,sandboxclaims,sandboxes", "--all", "--wait=false")
	})
	return e
}

// BootBare returns a namespace of a new API server that has no CRD, node or controller.
// The flags go to the API server.
func BootBare(t testing.TB, flags ...string) *Engine {
	t.Helper()
	return newEngine(t, startAPI(t, loopback, append(flags, withoutAccounts...)...))
}

func newEngine(t testing.TB, c *cluster) *Engine {
	t.Helper()
	namespace := "rig-" + strings.ToLower(rand.Text()[:8])
	e := &Engine{proxy: startProxy(t, c.address), Namespace: namespace, cluster: c}
	e.adminKubeconfig = c.kubeconfig(t, namespace+"-admin", c.address, c.token, namespace)

	rbac, err := os.ReadFile(Deployed("rbac.yaml"))
	rig.Must(t, err)
	e.Apply(t, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n---\n%s\n---%s",
		namespace, rbac, fmt.Sprintf(extraRights, namespace)))
	e.userKubeconfig = c.kubeconfig(t, namespace, e.address, e.Kubectl(t, "create", "token", "sandhold"), namespace)
	return e
}

// ClusterUser returns the path of a kubeconfig for the user of rbac-cluster-read.yaml or
// rbac-cluster-write.yaml, as access says. That user sees the namespaces of other tests too.
func (e *Engine) ClusterUser(t testing.TB, access Access) string {
	t.Helper()
	e.Kubectl(t, "apply", "--server-side", "--filename", Deployed("rbac-cluster-"+string(access)+".yaml"))
	account := map[Access]string{Read: "reader", Write: "writer"}[access]
	token := e.Kubectl(t, "create", "token", account, "--namespace", "sandhold")
	path := e.cluster.kubeconfig(t, e.Namespace+"-"+account, e.address, token, "default")
	e.cluster.await(t, "--kubeconfig", path, "get", "namespace", "default")
	return path
}

// Access is what a [Engine.ClusterUser] may do.
type Access string

// The kinds of access.
const (
	Read  Access = "read"
	Write Access = "write"
)

// Deployed returns the path of a file in deploy/kubernetes.
func Deployed(name string) string {
	return filepath.Join(os.Getenv("RIG_CHECKOUT"), "deploy/kubernetes", name)
}

// Env implements [rig.Engine]. RIG_ADMIN_KUBECONFIG works even while the engine is down.
func (e *Engine) Env() []string {
	return []string{
		"KUBECONFIG=" + e.userKubeconfig,
		"KUBECACHEDIR=" + filepath.Join(e.cluster.dir, ".kube/cache"),
		"SANDHOLD_GUARD_NAMESPACE=" + e.Namespace,
		"RIG_ADMIN_KUBECONFIG=" + e.adminKubeconfig,
		"RIG_NAMESPACE=" + e.Namespace,
		"RIG_IMAGE=" + Image,
	}
}

// Open implements [rig.Engine].
func (e *Engine) Open(t testing.TB) drivers.Driver {
	t.Helper()
	d, err := kubernetes.Open(schema.Target{Driver: schema.Kubernetes}, rig.Lookup(e.Env()))
	rig.Must(t, err)
	return d
}

// Try runs kubectl in the namespace.
func (e *Engine) Try(stdin string, args ...string) (string, error) {
	return e.cluster.kubectl(stdin, append([]string{"--kubeconfig", e.adminKubeconfig}, args...)...)
}

// Kubectl is Try for a command that must succeed.
func (e *Engine) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := e.Try("", args...)
	rig.Must(t, err)
	return out
}

// Apply applies manifests in the namespace.
func (e *Engine) Apply(t testing.TB, manifests string) {
	t.Helper()
	_, err := e.Try(manifests, "apply", "--server-side", "--validate=false", "--filename", "-")
	rig.Must(t, err)
}

// PauseController stops the agent-sandbox controller until the test ends or resume is
// called. The whole cluster feels that, so the test must not be a parallel one.
func (e *Engine) PauseController(t testing.TB) (resume func()) {
	t.Helper()
	rig.Must(t, e.cluster.controller.Signal(syscall.SIGSTOP))
	resume = func() { rig.Must(t, e.cluster.controller.Signal(syscall.SIGCONT)) }
	t.Cleanup(resume)
	return resume
}

// Blueprint is the spec of a Sandbox, or of a SandboxTemplate, with a volume at /work.
const Blueprint = `
  podTemplate:
    spec:
      containers:
        - {name: main, image: "` + Image + `", imagePullPolicy: Never, volumeMounts: [{name: work, mountPath: /work}]}
  volumeClaimTemplates:
    - metadata: {name: work}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
`

// Declaration implements [rig.Engine].
func (e *Engine) Declaration(name string) map[string]any {
	return map[string]any{"target": "kubernetes", "name": name}
}

// Create implements [rig.Engine].
func (e *Engine) Create(t testing.TB, name string) {
	t.Helper()
	e.Apply(t, fmt.Sprintf("apiVersion: agents.x-k8s.io/v1beta1\nkind: Sandbox\nmetadata: {name: %q}\nspec:%s", name, Blueprint))
	e.awaitStart(t, name)
}

// Profile implements [rig.Engine].
func (e *Engine) Profile() drivertest.Profile {
	return drivertest.Profile{Conditional: true, Clues: e.clues, CreateArmed: func(t testing.TB, name string) {
		e.Create(t, name)
		e.Kubectl(t, "patch", "sandbox", name, "--type", "merge", "--patch", `{"spec":{"shutdownTime":"2099-01-01T00:00:00Z","shutdownPolicy":"Delete"}}`)
	}}
}

// Start implements [rig.Engine].
func (e *Engine) Start(t testing.TB, name string) error {
	t.Helper()
	_, err := e.Try("", "patch", "sandbox", name, "--type", "merge", "--patch", `{"spec":{"operatingMode":"Running"}}`)
	if err == nil {
		e.awaitStart(t, name)
	}
	return err
}

// awaitStart returns once the sandbox is ready, or someone has suspended it again.
func (e *Engine) awaitStart(t testing.TB, name string) {
	t.Helper()
	rig.Eventually(t, func() error {
		state := e.Kubectl(t, "get", "sandbox", name, "--output",
			`jsonpath={.spec.operatingMode} {.status.conditions[?(@.type=="Ready")]['status','message']}`)
		if strings.HasPrefix(state, "Running True") || strings.HasPrefix(state, "Suspended") {
			return nil
		}
		return errors.New(name + " has not started: " + state)
	})
}

// Running implements [rig.Engine].
func (e *Engine) Running(t testing.TB, name string) bool {
	t.Helper()
	return e.Kubectl(t, "get", "pod", name, "--ignore-not-found", "--output", "jsonpath={.status.phase}") == "Running"
}

// Remove implements [rig.Engine].
func (e *Engine) Remove(t testing.TB, name string) {
	t.Helper()
	e.Kubectl(t, "delete", "sandbox", name, "--cascade=foreground")
}

// DropMarker implements [rig.Engine].
func (e *Engine) DropMarker(t testing.TB, name string) {
	t.Helper()
	e.Kubectl(t, "annotate", "sandbox", name, "sandhold.github.io/holds-")
}

// Write implements [rig.Engine].
func (e *Engine) Write(t testing.TB, name, word string) {
	t.Helper()
	e.Kubectl(t, "exec", name, "--", "sh", "-c", `echo "$0" >/work/word`, word)
}

// Read implements [rig.Engine]. It reads the volume, so the sandbox need not run.
func (e *Engine) Read(t testing.TB, name string) string {
	t.Helper()
	volume := e.Kubectl(t, "get", "pvc", "work-"+name, "--output", "jsonpath={.spec.volumeName}")
	word, err := os.ReadFile(e.Kubectl(t, "get", "pv", volume, "--output", "jsonpath={.spec.hostPath.path}") + "/word")
	rig.Must(t, err)
	return strings.TrimSpace(string(word))
}
