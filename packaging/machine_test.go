//go:build e2e

package packaging_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/hostrig"
)

// starts has the command with which each engine's own client starts a sandbox.
var starts = map[string]string{"docker": "docker start", "podman": "podman start", "libvirt": "virsh start"}

// creates has a script for each engine that leaves the sandboxes held and free running, and has
// the engine start both at every boot.
var creates = map[string]string{
	"docker": `tar -C / -c usr/bin/busybox | docker import - idle
		for name in held free; do docker run --detach --network none --init --restart always --name $name idle busybox sleep inf; done`,
	"podman": `systemctl enable --now podman.socket
		tar -C / -c usr/bin/busybox | podman import - idle
		for name in held free; do podman run --detach --init --restart always --name $name idle busybox sleep inf; done
		systemctl enable podman-restart`,
	"libvirt": `systemctl enable libvirtd
		for name in held free; do
			virsh define <(echo "<domain type='qemu'><name>$name</name><memory unit='MiB'>16</memory><os><type>hvm</type></os></domain>")
			virsh start $name; virsh autostart $name
		done`,
}

// lists has the command that prints the names of each engine's running sandboxes.
var lists = map[string]string{"docker": "docker ps --format {{.Names}}", "podman": "podman ps --format {{.Names}}", "libvirt": "virsh list --name"}

// stopsWithDocker is how many people run a container under systemd.
const stopsWithDocker = `[Unit]
Requires=docker.service
After=docker.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=docker start free
ExecStop=docker stop free

[Install]
WantedBy=multi-user.target
`

// machine is a booted host whose administrator uses some of its engines.
type machine struct {
	*hostrig.Host
	engines []string
}

// newMachine boots a host, installs a package, and holds the sandbox "held" on each engine.
func newMachine(t *testing.T, deb string, engines ...string) machine {
	t.Helper()
	m := machine{Host: hostrig.Boot(t), engines: engines}
	m.install(t, deb)
	for _, engine := range engines {
		m.Root.Run(t, creates[engine])
		m.Root.Run(t, `sandhold hold "$1/held" --hold-id INC-1 --reason test --grace 0`, engine)
	}
	m.Root.Write(t, "/etc/systemd/system/free.service", stopsWithDocker)
	m.Root.Run(t, "systemctl enable --now free")
	return m
}

func (m machine) install(t *testing.T, deb string) {
	t.Helper()
	m.Copy(t, deb, "/tmp/sandhold.deb")
	m.Root.Run(t, "apt-get install --yes /tmp/sandhold.deb")
}

func (m machine) want(t *testing.T, want, script string) {
	t.Helper()
	if got := m.Root.Run(t, script); got != want {
		t.Errorf("%s\nprinted %q; want %q", script, got, want)
	}
}

// await repeats a script until it succeeds.
func (m machine) await(t *testing.T, script string, args ...string) {
	t.Helper()
	rig.Eventually(t, func() error { _, err := m.Root.Try(script, args...); return err })
}

// guards runs "guard install" or "guard uninstall" for each engine.
func (m machine) guards(t *testing.T, verb string) {
	t.Helper()
	for _, engine := range m.engines {
		m.Root.Run(t, `sandhold guard "$@" --auto-approve`, verb, engine)
	}
}

// checkGuarded checks that each engine runs the free sandbox, and refuses to start the held one.
func (m machine) checkGuarded(t *testing.T) {
	t.Helper()
	for _, engine := range m.engines {
		m.Root.Run(t, `sandhold guard status "$1"`, engine)
		if _, err := m.Root.Try(starts[engine] + " held"); err == nil || !strings.Contains(err.Error(), "sandhold") {
			t.Errorf("%s held gives %v; want the guard's refusal", starts[engine], err)
		}
		m.await(t, lists[engine]+" | grep free")
		m.want(t, "free", lists[engine])
	}
}

// reboot fails the test if a unit has failed or timed out so far, up to the end of the shutdown.
func (m machine) reboot(t *testing.T) {
	t.Helper()
	m.powerOff(t)
	m.PowerOn(t)
}

func (m machine) powerOff(t *testing.T) {
	t.Helper()
	m.PowerOff(t)
	const unitFailed = "MESSAGE_ID=d9b373ed55a64feb8242e02dbe79a49c"
	log, err := m.Journal("--output=cat", unitFailed)
	rig.Must(t, err)
	// The test's own commands are units too, and some are meant to fail.
	failures := slices.DeleteFunc(slices.Collect(strings.Lines(log)), func(line string) bool { return strings.HasPrefix(line, "run-") })
	if len(failures) > 0 {
		t.Fatalf("units have failed:\n%s", strings.Join(failures, ""))
	}
}
