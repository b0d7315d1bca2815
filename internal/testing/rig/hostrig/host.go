//go:build e2e

// Package hostrig boots a throw-away Debian 13 host, with systemd, Docker, Podman and
// libvirt as Debian installs them. scripts/host builds the folder that each host is a copy of.
package hostrig

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

var (
	//go:embed prepare.sh
	prepare string
	//go:embed boot.sh
	boot string
)

// Host is a booted machine that one test has to itself. It has no network.
type Host struct {
	// Root and Alice run commands. Alice has the uid 1000 and subordinate ids, and is in no other group.
	Root, Alice User

	owner   testing.TB // the test that booted it, which a subtest's reboot does not change
	dir     string
	nspawn  *rig.Server
	systemd int // its pid as the test sees it, or 0 while the host is off
}

// Boot starts a host, and returns once its services are up. The host is destroyed when the
// test ends, and a test that has failed shows the end of its journal.
func Boot(t testing.TB) *Host {
	t.Helper()
	h := &Host{owner: t, dir: rig.Dir(t)}
	h.Root, h.Alice = User{host: h, name: "root"}, User{host: h, name: "alice"}
	t.Cleanup(func() {
		if t.Failed() {
			journal, err := h.Journal("--lines=80")
			t.Logf("the host's journal ends (%v):\n%s", err, journal)
		}
		_ = syscall.Unmount(filepath.Join(h.dir, "root"), syscall.MNT_DETACH)
	})
	_, err := rig.Command(nil, "", "sh", "-c", prepare, "prepare", h.dir, rig.Tool(t, "host/root"))
	rig.Must(t, err)
	h.PowerOn(t)
	return h
}

// PowerOn boots a host that is off.
func (h *Host) PowerOn(t testing.TB) {
	t.Helper()
	h.nspawn = rig.Serve(h.owner, nil, rig.InCgroup("sh", "-c", boot, "boot", h.dir)...)
	h.owner.Cleanup(h.pullPlug)
	rig.Eventually(t, h.findSystemd)
	rig.Eventually(t, func() error {
		// "degraded" is booted too. A test asks for the failed units if it cares.
		state, err := rig.Command(nil, "", h.enter("sh", "-c", "systemctl is-system-running --wait || true")...)
		if err == nil && state != "running" && state != "degraded" {
			err = fmt.Errorf("the host is %q", state)
		}
		return err
	})
}

func (h *Host) findSystemd() error {
	children, err := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", h.nspawn.Pid))
	if err != nil {
		return err
	}
	for child := range strings.FieldsSeq(string(children)) {
		if _, err := os.Stat("/proc/" + child + "/root/run/dbus/system_bus_socket"); err == nil {
			h.systemd, err = strconv.Atoi(child)
			return err
		}
	}
	return errors.New("the host's systemd has not started")
}

// PowerOff shuts the host down in order, as its power button would.
func (h *Host) PowerOff(t testing.TB) {
	t.Helper()
	const powerOff = syscall.Signal(38) // SIGRTMIN+4
	rig.Must(t, syscall.Kill(h.systemd, powerOff))
	rig.Eventually(t, func() error {
		if syscall.Kill(h.systemd, 0) == nil {
			return errors.New("the host is still shutting down")
		}
		return nil
	})
	h.systemd = 0
	h.nspawn.Stop()
}

// Reboot powers the host off and on. Its disk stays, and /run and /tmp do not.
func (h *Host) Reboot(t testing.TB) {
	t.Helper()
	h.PowerOff(t)
	h.PowerOn(t)
}

func (h *Host) pullPlug() {
	if h.systemd != 0 {
		_ = syscall.Kill(h.systemd, syscall.SIGKILL)
		h.systemd = 0
	}
}

// Path returns where the test finds a file or a socket of the running host. A reboot changes it.
// Give no path through an absolute link, such as /var/run: that would lead out of the host.
func (h *Host) Path(path string) string {
	return filepath.Join("/proc", strconv.Itoa(h.systemd), "root", path)
}

// Copy copies a file of this machine into the host, where everyone may read and run it.
func (h *Host) Copy(t testing.TB, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	rig.Must(t, err)
	_, err = rig.Command(nil, string(content), h.enter("install", "-D", "/dev/stdin", to)...)
	rig.Must(t, err)
}

// Journal runs journalctl on the log of all the host's boots, even while the host is off.
func (h *Host) Journal(args ...string) (string, error) {
	journalctl := []string{"chroot", filepath.Join(h.dir, "root"), "journalctl", "--directory=/var/log/journal", "--quiet"}
	return rig.Command(nil, "", slices.Concat(journalctl, args)...)
}

func (h *Host) enter(argv ...string) []string {
	return append([]string{"nsenter", "--all", "--target", strconv.Itoa(h.systemd)}, argv...)
}
