# shellcheck shell=bash disable=SC2154
# A one-node cluster, and the agent-sandbox controller at the version in tools/controller.
debian busybox-static containerd containernetworking-plugins etcd-server mount runc
conda kubernetes kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3
ln -sf ../kubernetes/bin/kubectl "$tools/bin/kubectl"

CGO_ENABLED=0 go -C tools/controller build -o "$tools/bin/" tool
install -D -m 644 -t "$tools/agent-sandbox-crds" \
	"$(go -C tools/controller list -m -f '{{.Dir}}' sigs.k8s.io/agent-sandbox)"/k8s/crds/*.yaml
go -C tools/image mod download # A test runs make image, and has no network.

# The upstream Python SDK makes the claims on which examples/repo-kubernetes is tested.
sdk=k8s-agent-sandbox==1.0.11
if [ "$(cat "$tools/sandbox-sdk/.specs" 2>/dev/null)" != $sdk ]; then
	python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
	python3 -m venv --clear "$tools/sandbox-sdk"
	"$tools/sandbox-sdk/bin/pip" install --quiet $sdk
	echo $sdk >"$tools/sandbox-sdk/.specs"
fi
