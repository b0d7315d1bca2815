//go:build e2e

package libvirt_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/libvirt"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/libvirtrig"
	"github.com/sandhold/sandhold/schema"
)

func open(t *testing.T, host, defaultURI string) drivers.Driver {
	t.Helper()
	d, err := libvirt.Open(schema.Target{Host: host}, rig.Lookup([]string{"LIBVIRT_DEFAULT_URI=" + defaultURI}))
	rig.Must(t, err)
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func TestEveryKindOfSSHURIReachesTheDaemon(t *testing.T) {
	f := newFixture(t)
	sb := f.define("vm")
	sshd := libvirtrig.ServeSSH(t, `
		ClearAllForwardings yes
		ControlMaster auto
		ControlPath KEY.master
		ControlPersist yes
		Host lab
			HostName 127.0.0.1
			IdentityFile KEY
		Host moved
			HostName 127.0.0.1
			IdentityFile KEY
			Port 1
			User nobody`)
	socket, odd := f.engine.Path("run/libvirt/libvirt-sock"), f.engine.Path(`a:b %h ${HOME} [\'`)
	rig.Must(t, os.Symlink(socket, odd))
	rig.Must(t, os.Symlink(filepath.Dir(socket), "/run/libvirt")) // This /run is the test's own.
	t.Cleanup(func() { rig.Must(t, os.Remove("/run/libvirt")) })
	scratch := rig.Dir(t)
	t.Setenv("TMPDIR", scratch)

	for name, c := range map[string]struct{ host, env string }{
		"a key file":                    {env: "qemu+ssh://root@127.0.0.1/system?keyfile=" + sshd.Key},
		"the environment's key file":    {host: "qemu+ssh://127.0.0.1/system", env: "qemu+ssh://127.0.0.1/system?keyfile=" + sshd.Key},
		"a host in ssh's configuration": {host: "qemu+ssh://lab/system"},
		"a user and port of its own":    {host: "qemu+ssh://root@moved:22/system"},
		"a socket with an odd name":     {env: "qemu+ssh://lab/system?socket=" + url.QueryEscape(odd)},
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, c.host, c.env)
			for range 3 {
				if got, err := d.Inspect(t.Context(), drivers.Ref{Name: "vm"}); got.Ref != sb.Ref {
					t.Fatalf("Inspect gives %+v, %v", got.Ref, err)
				}
			}
			sshd.AwaitLogins(t, 1)
			rig.Must(t, d.Close())
			sshd.AwaitLogins(t, 0)
		})
	}
	if left, err := os.ReadDir(scratch); len(left) > 0 || err != nil {
		t.Errorf("the temporary folder has %v, %v", left, err)
	}
}

func TestAFailedTryOverSSHSaysWhyAndLeavesNoLogin(t *testing.T) {
	f := newFixture(t)
	sshd := libvirtrig.ServeSSH(t, "")
	keyless := "qemu+ssh://root@127.0.0.1/system?socket=" + f.engine.Path("run/libvirt/libvirt-sock")
	d := open(t, "", keyless+"&keyfile="+sshd.Key)
	expectFailure := func(d drivers.Driver, want string) {
		t.Helper()
		_, err := d.Observe(t.Context(), nil)
		if !errors.Is(err, drivers.ErrNoEffect) || !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "Docker") {
			t.Errorf("Observe gives %v, want %q", err, want)
		}
		sshd.AwaitLogins(t, 0)
	}

	_, err := d.Observe(t.Context(), nil)
	rig.Must(t, err)
	sshd.AwaitLogins(t, 1)
	f.engine.Down(t)
	sshd.AwaitLogins(t, 0) // The idle connection's login ends with the daemon.
	for range 3 {
		expectFailure(d, "ssh logged in, but could not open "+f.engine.Path("run"))
	}

	f.engine.Up(t)
	f.engine.Hang(t)
	for _, patience := range []time.Duration{10 * time.Millisecond, time.Second} { // During the login, and after it.
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		if _, err := d.Observe(ctx, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("on a hung daemon, Observe gives %v", err)
		}
		cancel()
		sshd.AwaitLogins(t, 0)
	}
	f.engine.Up(t)

	expectFailure(open(t, keyless, ""), "Permission denied (publickey); check that this command works without asking anything: ssh -l root 127.0.0.1 true")
	rig.Must(t, os.Remove(sshd.KnownHosts))
	expectFailure(d, "Host key verification failed")
	t.Setenv("PATH", t.TempDir())
	expectFailure(d, "install the OpenSSH client")
}
