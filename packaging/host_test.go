//go:build e2e

package packaging_test

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/hostrig"
	"github.com/sandhold/sandhold/schema"
)

// TestOnABootedHost uses the package as docs/install.md tells an administrator to.
func TestOnABootedHost(t *testing.T) {
	s := newShell(t, schema.Docker)
	s.run(t, `GOFLAGS=-buildvcs=false PLATFORMS=linux/$1 VERSION=$2 "$SOURCE/scripts/dist" .`, runtime.GOARCH, version)
	deb := filepath.Join(s.dir, linux+".deb")

	t.Run("from install to purge", func(t *testing.T) { installToPurge(t, deb) })
	t.Run("upgrade of the released package", func(t *testing.T) { upgradePackage(t, deb) })
	t.Run("upgrade of the released binary", func(t *testing.T) { upgradeBinary(t, filepath.Join(s.dir, linux+".tar.gz")) })
	t.Run("the packaged guard", func(t *testing.T) { packagedGuard(t, deb) })
	t.Run("removal under other guards", func(t *testing.T) { otherGuards(t, deb) })
}

const (
	watchQuickstart = `install -D -m 644 /usr/share/doc/sandhold/examples/quickstart/sandboxes.yaml /etc/sandhold/sandboxes.yaml
		echo 'WATCH_FLAGS=--target process --target docker --target podman --target libvirt' >/etc/default/sandhold
		systemctl enable --now sandhold-watch`
	// findWorker prints the pid of the quickstart's sandbox whose mode is Running.
	findWorker = `pgrep --oldest --full '^sh -c while.*notes[.]log'`
)

func installToPurge(t *testing.T, deb string) {
	m := newMachine(t, deb, "docker", "podman", "libvirt")
	m.want(t, "", `systemctl list-unit-files --no-legend --state enabled 'sandhold*' || true`)
	m.guards(t, "install")
	m.Root.Run(t, watchQuickstart)
	m.await(t, findWorker)
	m.checkGuarded(t)

	m.reboot(t)
	m.checkGuarded(t)
	m.await(t, findWorker)

	_, err := m.Root.Try("apt-get remove --yes sandhold")
	for _, engine := range m.engines {
		if err == nil || !strings.Contains(err.Error(), "sandhold guard uninstall "+engine) {
			t.Errorf("removing the package under %s's guard gives %v", engine, err)
		}
	}
	m.want(t, "active", "systemctl is-active sandhold-watch")
	m.checkGuarded(t)

	// With no guard, the watcher stops what is started.
	m.guards(t, "uninstall")
	for _, engine := range m.engines {
		_, _ = m.Root.Try(starts[engine] + " held") // It fails if the watcher is faster than the start.
		m.await(t, `[[ $(sandhold history "$1/held" -o json) == *'"violation": true'* ]]`, engine)
		m.await(t, `[ "$(`+lists[engine]+`)" = free ]`)
	}

	m.Root.Run(t, "apt-get remove --yes sandhold")
	m.Root.Run(t, findWorker)
	m.want(t, "", `systemctl list-units --state loaded,active --no-legend 'sandhold*'; find /etc/systemd /etc/docker /usr -name '*sandhold*'`)
	m.Root.Run(t, "dpkg --purge sandhold; test -s /etc/sandhold/sandboxes.yaml; test -s .local/state/sandhold/state.db")
	m.reboot(t)

	// The holds are still on the engines, where a new guard finds them.
	m.install(t, deb)
	m.guards(t, "install")
	m.checkGuarded(t)
	m.powerOff(t)
}

// keepsAsking calls Docker until /run/stop exists, and fails if a call gets the wrong answer.
// The one call that the guard is judging when it is restarted may be refused.
const keepsAsking = `while [ ! -e /run/stop ]; do
	docker ps || docker ps
	if docker start held; then exit 1; fi
	touch /run/asked
done`

func upgradePackage(t *testing.T, deb string) {
	m := newMachine(t, rig.Tool(t, "released.deb"), "docker", "podman", "libvirt")
	m.guards(t, "install")
	m.Root.Run(t, "sandhold guard install docker --protect-storage --auto-approve")
	m.Root.Run(t, watchQuickstart)
	m.await(t, findWorker)
	worker := m.Root.Run(t, findWorker)

	m.Root.Run(t, `systemd-run --unit asking --expand-environment=no --remain-after-exit bash -ec "$1"`, keepsAsking)
	m.await(t, "test -e /run/asked")
	m.install(t, deb)
	m.Root.Run(t, "touch /run/stop")
	m.await(t, `[ "$(systemctl show --value --property SubState asking)" != running ]`)
	m.want(t, "active", "systemctl is-active asking")

	m.Root.Run(t, `for unit in sandhold-watch sandhold-guard; do cmp /usr/bin/sandhold "/proc/$(systemctl show --value --property MainPID $unit)/exe"; done`)
	m.want(t, worker, findWorker)
	m.checkGuarded(t)

	m.reboot(t)
	m.checkGuarded(t)
	if _, err := m.Root.Try("docker rm held"); err == nil {
		t.Error("the guard no longer protects storage")
	}
	m.guards(t, "uninstall")
	m.Root.Run(t, "apt-get purge --yes sandhold")
	m.powerOff(t)
}

// upgradeBinary replaces the binary alone, so that nothing but "guard install" can bring the units up to date.
func upgradeBinary(t *testing.T, archive string) {
	m := newMachine(t, rig.Tool(t, "released.deb"), "docker")
	m.Root.Run(t, "cp /usr/bin/sandhold /usr/local/bin; dpkg --purge sandhold; sandhold guard install docker --protect-storage --auto-approve")
	m.Copy(t, archive, "/tmp/sandhold.tar.gz")
	m.Root.Run(t, "tar -xf /tmp/sandhold.tar.gz; install sandhold_*/sandhold /usr/local/bin")

	const advice = "sandhold guard install docker --protect-storage"
	if status := m.Root.Run(t, "sandhold guard status docker -o json"); !strings.Contains(status, advice) {
		t.Errorf("the status does not advise %s:\n%s", advice, status)
	}
	m.Root.Run(t, advice+" --auto-approve")
	if status := m.Root.Run(t, "sandhold guard status docker -o json"); strings.Contains(status, advice) {
		t.Errorf("the status still advises %s", advice)
	}
	m.checkGuarded(t)
	m.powerOff(t)
}

func packagedGuard(t *testing.T, deb string) {
	m := newMachine(t, deb, "docker")
	m.Root.Run(t, `systemctl enable --now sandhold-guard.socket
		sed -i 's/^{/{"authorization-plugins": ["sandhold"],/' /etc/docker/daemon.json
		systemctl reload docker`)
	m.await(t, "sandhold guard status docker")
	m.Root.Write(t, "/etc/default/sandhold", "WATCH_FLAGS=--holds-only --target docker --metrics 127.0.0.1:9090\n")
	m.Root.Run(t, "systemctl enable --now sandhold-watch")

	m.reboot(t)
	m.checkGuarded(t)
	m.await(t, `busybox wget -qO- http://127.0.0.1:9090/metrics | grep -Fx 'sandhold_held{target="docker"} 1'`)
	m.Root.Run(t, "systemctl restart docker")
	m.checkGuarded(t)

	// The units of "guard install" take the place of the packaged ones.
	m.Root.Run(t, "sandhold guard install docker --protect-storage --auto-approve")
	m.reboot(t)
	m.checkGuarded(t)
	if _, err := m.Root.Try("docker rm held"); err == nil {
		t.Error("the packaged guard still runs, and does not protect storage")
	}
	m.guards(t, "uninstall")
	m.want(t, "", `find /etc/systemd /run/docker/plugins -name 'sandhold*' ! -name sandhold-watch.service`)
	m.powerOff(t)
}

// otherGuards has the guards that are not in an engine's usual folder.
func otherGuards(t *testing.T, deb string) {
	m := machine{Host: hostrig.Boot(t)}
	m.install(t, deb)
	m.Root.Write(t, "/etc/second/daemon.json", `{"hosts": ["unix:///run/second.sock"], "pidfile": "/run/second.pid",
		"data-root": "/var/lib/docker/second", "exec-root": "/run/second", "bridge": "none", "iptables": false, "ip-forward": false}`)
	m.Root.Run(t, "systemd-run --service-type notify dockerd --config-file /etc/second/daemon.json")
	const second = `DOCKER_HOST=unix:///run/second.sock sandhold guard "$1" docker --config-dir /etc/second --auto-approve`
	m.Root.Run(t, second, "install")
	if _, err := m.Root.Try("apt-get remove --yes sandhold"); err == nil || !strings.Contains(err.Error(), "sandhold guard uninstall docker") {
		t.Errorf("removing the package under a second daemon's guard gives %v", err)
	}
	m.Root.Run(t, second, "uninstall")

	// A user cannot keep the package from being removed, so the administrator is told what to mend.
	const hook = "/home/alice/.config/containers/sandhold-hooks.d/sandhold.json"
	m.Root.Run(t, "loginctl enable-linger alice")
	m.Alice.Run(t, "systemctl --user enable --now podman.socket; sandhold guard install podman --auto-approve")
	if output := m.Root.Run(t, "apt-get remove --yes sandhold 2>&1"); !strings.Contains(output, hook) {
		t.Errorf("removing the package does not mention %s:\n%s", hook, output)
	}
	m.Alice.Run(t, `rm "$1"; tar -C / -c usr/bin/busybox | podman import - idle; podman run --rm idle busybox true`, hook)
}
