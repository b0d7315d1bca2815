package podman

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestTheServiceIsFoundByTargetThenEnvironmentThenUser(t *testing.T) {
	for _, c := range []struct {
		target schema.Target
		env    string
		uid    int
		want   string
	}{
		{schema.Target{}, "XDG_RUNTIME_DIR=/session", 0, "unix:///run/podman/podman.sock"},
		{schema.Target{}, "XDG_RUNTIME_DIR=/session", 1000, "unix:///session/podman/podman.sock"},
		{schema.Target{}, "", 1000, "unix:///run/user/1000/podman/podman.sock"},
		{schema.Target{}, "CONTAINER_HOST=tcp://lab:8080", 0, "tcp://lab:8080"},
		{schema.Target{Host: "unix:///declared"}, "CONTAINER_HOST=tcp://lab:8080", 0, "unix:///declared"},
		{schema.Target{Host: "ssh://lab"}, "", 0, "needs the socket's path"},
		{schema.Target{}, "CONTAINER_CONNECTION=lab", 0, "set the target's host"},
	} {
		endpoint, err := locate(c.target, rig.Lookup([]string{c.env}), c.uid)
		if err == nil && endpoint.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gives %s, %v", c, endpoint, err)
		}
	}
}

func TestRootlessIsToldFromRootInAContainer(t *testing.T) {
	for uidMap, want := range map[string]bool{
		"0 0 4294967295\n": false, "0 100000 65536\n": false, "": false, "  0 1000 1\n  1 100000 65536\n": true,
	} {
		if rootless(uidMap) != want {
			t.Errorf("%q gives %t", uidMap, !want)
		}
	}
}

func TestASystemHookMustBeRunnableByEveryUser(t *testing.T) {
	private := t.TempDir()
	program := filepath.Join(private, "sandhold")
	rig.Must(t, os.Chmod(private, 0o700))
	rig.Must(t, os.WriteFile(program, nil, 0o755))
	if err := runnableByAll(program); !strings.Contains(fmt.Sprint(err), private+" is closed") {
		t.Errorf("a private program gives %v", err)
	}
	rig.Must(t, runnableByAll("/bin/sh"))
}

func TestAGuardThatCouldNotWorkIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		host string
		opts drivers.GuardOptions
	}{
		"cannot protect storage": {rootfulHost, drivers.GuardOptions{ProtectStorage: true}},
		"on that machine":        {"tcp://lab:8080", drivers.GuardOptions{ConfigDir: "hooks"}},
		"--config-dir":           {"unix:///elsewhere/podman.sock", drivers.GuardOptions{}},
	} {
		d, err := Open(schema.Target{Host: c.host}, rig.Lookup(nil))
		rig.Must(t, err)
		if _, err := d.(drivers.Guarder).GuardFiles(c.opts); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}
