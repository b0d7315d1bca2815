//go:build e2e

package examples_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/internal/testing/rig/hostrig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// The pages use an image that anyone can pull. The tests have no network, so the rig's busybox stands in.
const (
	publicImage = "busybox:1.37"
	home        = "/home/ana"
)

// onlyDocker leaves a booted host with one engine, as the pages assume.
const onlyDocker = `systemctl stop podman.socket 'libvirtd*.socket'
rm -rf /usr/bin/podman /usr/bin/virsh /run/podman /run/libvirt`

// newReader clears away the last session. The reader is root, so sudo has nothing to do.
const newReader = `docker ps --all --quiet | xargs -r docker rm --force
docker volume prune --all --force
export HOME=` + home + `
rm -rf $HOME && mkdir $HOME && cd
sudo() { "$@"; }
`

// readmeSandboxes are the containers that the README's samples speak of.
const readmeSandboxes = `docker create --network none --name builder ` + publicImage + `
for name in agent-7 indexer research; do docker run --detach --network none --name $name ` + publicImage + `; done
`

func TestThePagesOnDocker(t *testing.T) {
	if !rig.Chosen(schema.Docker) {
		t.Skip("ENGINE does not list docker")
	}
	host := hostrig.Boot(t)
	host.Copy(t, build(t), "/usr/local/bin/sandhold")
	host.Copy(t, rig.Tool(t, "compose/bin/docker-compose"), "/usr/local/lib/docker/cli-plugins/docker-compose")
	containerrig.LoadImage(t, host.Root, schema.Docker)
	host.Root.Run(t, `docker tag "$1" "$2"; docker rmi "$1"`+"\n"+onlyDocker, containerrig.Image, publicImage)
	for _, page := range []struct{ path, setUp, secondSession string }{
		{path: "../README.md", setUp: readmeSandboxes, secondSession: "What it does"},
		{path: "../docs/walkthroughs/compose.md"},
		{path: "../docs/walkthroughs/incident.md"},
	} {
		t.Run(filepath.Base(page.path), func(t *testing.T) {
			shell(func(script string) (string, error) {
				return rig.Command(nil, "", host.Root.Argv("bash", "-c", newReader+page.setUp+script)...)
			}).follow(t, page.path, page.secondSession)
		})
	}
}

func TestThePageOnKubernetes(t *testing.T) {
	if !rig.Chosen(schema.Kubernetes) {
		t.Skip("ENGINE does not list kubernetes")
	}
	admin, dir := rig.Lookup(kuberig.Boot(t).Env())("RIG_ADMIN_KUBECONFIG"), rig.Dir(t)
	env := rig.Env(t, "KUBECONFIG="+admin, "HOME="+dir)
	env = append(env, "PATH="+filepath.Dir(build(t))+":"+rig.Lookup(env)("PATH"))
	shell(func(script string) (string, error) {
		printed, err := rig.Command(env, "", "bash", "-c", "cd\n"+strings.ReplaceAll(script, publicImage, kuberig.Image))
		return strings.NewReplacer(kuberig.Image, publicImage, dir, home).Replace(printed), err
	}).follow(t, "../docs/walkthroughs/kubernetes.md", "")
}
