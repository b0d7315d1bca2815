//go:build e2e

package kuberig

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// Image holds busybox. Left to itself, it waits for SIGTERM and then exits.
const Image = "rig.invalid/box:1"

// linkNode gives the node its address.
func linkNode(t testing.TB) {
	t.Helper()
	rig.Isolated(t)
	_, err := rig.Command(nil, `
ip link add kube0 type veth peer name kube1
ip address add `+nodeIP+`/24 dev kube0
ip link set kube0 up
ip link set kube1 up
`, "sh", "-es")
	rig.Must(t, err)
}

// prepareNode hides the folders whose paths Kubernetes does not let us choose, and packs
// the image in the folder $1.
const prepareNode = `
for fixed in /var/lib/kubelet /var/lib/cni /var/log/pods /var/log/containers /tmp/hostpath_pv; do
	mkdir -p $fixed
	mount -t tmpfs tmpfs $fixed
done

cd "$1"
mkdir -p rootfs/bin
cp /bin/busybox rootfs/bin
for applet in sh sleep cat date; do ln -s busybox rootfs/bin/$applet; done
tar -C rootfs -cf layer.tar .
cat >config.json <<END
{"os": "linux", "architecture": "$(dpkg --print-architecture)",
 "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap 'exit 0' TERM; sleep 86400 & wait"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -c-64)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["` + Image + `"], "Layers": ["layer.tar"]}]' >manifest.json
tar -cf image.tar manifest.json config.json layer.tar
`

const containerdConfig = `
version = 2
root = "%[1]s/containerd"
state = "/run/kuberig"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "%[1]s/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + Image + `"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "%[1]s/cni"
`

const networkConfig = `{"cniVersion": "0.4.0", "name": "rig",
 "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.79.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}}]}`

const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://%[1]s/containerd.sock
volumePluginDir: %[1]s/volume-plugins
address: ` + nodeIP + `
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: 1Mi}
failCgroupV1: false
failSwapOn: false
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
resolvConf: ""
`

func (c *cluster) startNode(t testing.TB) {
	t.Helper()
	_, err := rig.Command(nil, prepareNode, "sh", "-es", c.dir)
	rig.Must(t, err)

	c.write(t, "cni/rig.conflist", networkConfig)
	rig.Serve(t, nil, "containerd", "--config", c.write(t, "containerd.toml", fmt.Sprintf(containerdConfig, c.dir)))
	rig.Eventually(t, func() error {
		_, err := c.ctr("images", "import", filepath.Join(c.dir, "image.tar"))
		return err
	})
	rig.Serve(t, nil, program(t, "kubelet"), "--kubeconfig", c.admin, "--hostname-override", "node", "--node-ip", nodeIP,
		"--config", c.write(t, "kubelet.yaml", fmt.Sprintf(kubeletConfig, c.dir)))
}

// ctr runs containerd's client on the kubelet's containers.
func (c *cluster) ctr(args ...string) (string, error) {
	return rig.Command(nil, "", append([]string{"ctr", "--address", filepath.Join(c.dir, "containerd.sock"), "--namespace", "k8s.io"}, args...)...)
}
