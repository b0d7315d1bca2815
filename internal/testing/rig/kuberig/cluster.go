//go:build e2e

package kuberig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

const (
	// nodeIP is on a link that exists only in the test binary's network namespace.
	nodeIP   = "10.77.0.1"
	loopback = "127.0.0.1"
)

// cluster is an API server, and perhaps the rest of a one-node cluster around it.
type cluster struct {
	dir        string
	address    string // the API server's host and port
	token      string // an administrator's
	admin      string // the path of a kubeconfig with that token
	controller *rig.Server
}

// shared is the test binary's one full cluster. It ends with the binary's namespaces.
var shared struct {
	once    sync.Once
	cluster *cluster
}

func sharedCluster(t testing.TB) *cluster {
	t.Helper()
	shared.once.Do(func() {
		owner := &booter{TB: t}
		linkNode(owner)
		c := startAPI(owner, loopback, withoutAccounts...)
		c.startNode(owner)
		c.startControllers(owner)
		owner.booted, shared.cluster = true, c
	})
	if shared.cluster == nil {
		t.Fatal("the cluster failed to boot in an earlier test")
	}
	return shared.cluster
}

// withoutAccounts lets pods run although no controller makes ServiceAccounts or their tokens.
var withoutAccounts = []string{"--disable-admission-plugins", "ServiceAccount"}

// booter lets what a test starts outlive it, unless the boot fails.
type booter struct {
	testing.TB
	booted bool
}

func (b *booter) Cleanup(clean func()) {
	b.TB.Cleanup(func() {
		if !b.booted {
			clean()
		}
	})
}

// startAPI starts an API server that listens on host. The flags override the usual ones.
func startAPI(t testing.TB, host string, flags ...string) *cluster {
	t.Helper()
	rig.Isolated(t)
	_, port, _ := strings.Cut(freeAddress(t), ":")
	c := &cluster{dir: rig.Dir(t), address: host + ":" + port, token: rand.Text()}
	etcd, peer := "http://"+freeAddress(t), "http://"+freeAddress(t)
	rig.Serve(t, nil, "etcd", "--data-dir", filepath.Join(c.dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", peer)

	key := c.write(t, "accounts.key", signingKey(t))
	rig.Serve(t, nil, append([]string{
		program(t, "kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", c.dir,
		"--bind-address", host, "--secure-port", port, "--advertise-address", nodeIP,
		"--token-auth-file", c.write(t, "tokens.csv", c.token+",admin,admin,system:masters\n"),
		"--authorization-mode", "RBAC",
		"--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-account-issuer", "https://rig.invalid", "--service-cluster-ip-range", "10.78.0.0/24",
		"--endpoint-reconciler-type", "none", "--kubelet-preferred-address-types", "InternalIP",
	}, flags...)...)

	c.admin = c.kubeconfig(t, "admin", c.address, c.token, "default")
	c.await(t, "get", "--raw", "/readyz")
	return c
}

// startControllers starts those that Sandboxes need, and any more of kube-controller-manager's.
func (c *cluster) startControllers(t testing.TB, more ...string) {
	t.Helper()
	common := []string{"--kubeconfig", c.admin, "--leader-elect=false", "--secure-port", "0"}
	rig.Serve(t, nil, append([]string{program(t, "kube-scheduler")}, common...)...)
	c.install(t, rig.Tool(t, "agent-sandbox-crds"))
	// The controller exits if discovery, which lags behind the CRDs, lacks one of its kinds,
	// and the garbage collector would take half a minute to notice them.
	c.await(t, "get", "sandboxes,sandboxclaims,sandboxtemplates,sandboxwarmpools")

	rig.Serve(t, nil, append([]string{
		program(t, "kube-controller-manager"), "--enable-hostpath-provisioner", "--kube-api-qps", "200", "--kube-api-burst", "400",
		"--root-ca-file", filepath.Join(c.dir, "apiserver.crt"),
		"--controllers", strings.Join(append(more, "garbagecollector,namespace,persistentvolume-binder,pvc-protection,pv-protection"), ","),
	}, common...)...)
	c.controller = rig.Serve(t, nil, rig.Tool(t, "bin/agent-sandbox-controller"), "--kubeconfig", c.admin,
		"--extensions", "--leader-elect=false", "--metrics-bind-address", "0", "--health-probe-bind-address", "0",
		"--sandbox-concurrent-workers", "4", "--sandbox-claim-concurrent-workers", "2",
		"--disable-sandbox-events", "--disable-claim-events")

	c.install(t, c.write(t, "storage.yaml", `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/host-path
`))
	c.await(t, "wait", "--for", "condition=Ready", "node/node")
	// The node lifecycle controller is left out, lest it evict pods on a loaded machine.
	c.await(t, "patch", "node/node", "--patch", `{"spec":{"taints":null}}`)
}

func (c *cluster) kubectl(stdin string, args ...string) (string, error) {
	return rig.Command([]string{"KUBECONFIG=" + c.admin, "HOME=" + c.dir}, stdin, append([]string{"kubectl"}, args...)...)
}

func (c *cluster) install(t testing.TB, path string) {
	t.Helper()
	_, err := c.kubectl("", "create", "--validate=false", "--filename", path)
	rig.Must(t, err)
}

// await runs kubectl until it succeeds.
func (c *cluster) await(t testing.TB, args ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		_, err := c.kubectl("", args...)
		return err
	})
}

func (c *cluster) kubeconfig(t testing.TB, name, address, token, namespace string) string {
	t.Helper()
	return c.write(t, name+".kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: rig
contexts: [{name: rig, context: {cluster: rig, user: rig, namespace: %q}}]
clusters: [{name: rig, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: rig, user: {token: %q}}]
`, namespace, "https://"+address, filepath.Join(c.dir, "apiserver.crt"), token))
}

func (c *cluster) write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(c.dir, name)
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	rig.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func program(t testing.TB, name string) string {
	t.Helper()
	return rig.Tool(t, "kubernetes/bin/"+name)
}

func signingKey(t testing.TB) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	rig.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
