package podman

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func rootlessGuard(t *testing.T, env ...string) drivers.Guarder {
	t.Helper()
	d, err := open(schema.Target{}, rig.Lookup(env), 1000)
	rig.Must(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d.(drivers.Guarder)
}

func TestARootlessGuardGoesWherePodmanReadsTheUsersSettings(t *testing.T) {
	for env, want := range map[string]string{
		"HOME=/home/a":                          "/home/a/.config/containers/containers.conf.d/zz-sandhold.conf",
		`HOME=/home/a XDG_CONFIG_HOME=/x"\y`:    `hooks_dir = ["/x\"\\y/containers/sandhold-hooks.d", {append = true}]`,
		"":                                      "set HOME or XDG_CONFIG_HOME",
		"HOME=/home/a CONTAINERS_CONF=/c":       "CONTAINERS_CONF is set",
		"HOME=/home/a CONTAINER_HOST=unix:///s": "not the usual Podman service",
	} {
		files, err := rootlessGuard(t, strings.Fields(env)...).GuardFiles(drivers.GuardOptions{})
		if got := fmt.Sprint(files, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", env, got)
		}
	}
}

// Every command of such a Podman would fail on the drop-in file.
func TestAPodmanThatCannotAppendGetsNoDropIn(t *testing.T) {
	dir := rig.Dir(t)
	rig.Must(t, os.Mkdir(filepath.Join(dir, "podman"), 0o700))
	listener, err := net.Listen("unix", filepath.Join(dir, "podman/podman.sock"))
	rig.Must(t, err)
	service := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(versionHeader, "4.3.1")
		fmt.Fprint(w, "{}")
	})}}
	service.Start()
	defer service.Close()

	steps, err := rootlessGuard(t, "HOME="+dir, "XDG_RUNTIME_DIR="+dir).PlanInstall(t.Context(), drivers.GuardOptions{})
	if len(steps) > 0 || !strings.Contains(fmt.Sprint(err), "install again with --config-dir") {
		t.Errorf("the plan has %d steps, and the error is %v", len(steps), err)
	}
}
