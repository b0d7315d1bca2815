//go:build e2e

package kuberig

import (
	"os"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// BootWhole returns a namespace of a cluster in which sandhold itself can run. It has
// Deployments, ServiceAccounts and Services, and its pods reach the API server. Its Env is
// an administrator's. A test binary has room for one node, so it calls this once, and never [Boot].
func BootWhole(t testing.TB) *Engine {
	t.Helper()
	linkNode(t)
	c := startAPI(t, nodeIP, "--endpoint-reconciler-type", "lease")
	c.startNode(t)
	c.startControllers(t, "deployment", "replicaset", "disruption", "serviceaccount", "root-ca-cert-publisher")
	// newEngine's kubeconfig leads to a proxy on the loopback address, which this certificate lacks.
	e := newEngine(t, c)
	e.userKubeconfig = e.adminKubeconfig
	e.RouteServices(t)
	return e
}

// Import gives the node the images of an archive.
func (e *Engine) Import(t testing.TB, archive string) {
	t.Helper()
	_, err := e.cluster.ctr("images", "import", archive)
	rig.Must(t, err)
}

// Resolve stands in for the cluster's DNS: until the test ends, NAME.NAMESPACE.svc leads to that Service.
func (e *Engine) Resolve(t testing.TB, namespace, name string) {
	t.Helper()
	address := e.Kubectl(t, "get", "service", name, "--namespace", namespace, "--output", "jsonpath={.spec.clusterIP}")
	hosts, err := os.ReadFile("/etc/hosts")
	rig.Must(t, err)
	path := e.cluster.write(t, "hosts", string(hosts)+"\n"+address+" "+name+"."+namespace+".svc\n")
	_, err = rig.Command(nil, "", "mount", "--bind", path, "/etc/hosts") // Only scripts/isolate's namespace sees it.
	rig.Must(t, err)
	t.Cleanup(func() { _, _ = rig.Command(nil, "", "umount", "/etc/hosts") })
}

// Crash kills a pod's first container with no warning, and removes the pod, as the loss of a node would.
func (e *Engine) Crash(t testing.TB, namespace, pod string) {
	t.Helper()
	_, pid := e.process(t, namespace, pod)
	rig.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	e.Kubectl(t, "delete", "pod", pod, "--namespace", namespace, "--force", "--grace-period", "0")
}
