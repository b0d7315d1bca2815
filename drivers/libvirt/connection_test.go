//go:build e2e

package libvirt_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/libvirt"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestCallsOnAHungDaemonEndWithTheirContextAndGoNoFurther(t *testing.T) {
	f := setup(t)
	sb := f.define("vm")
	f.engine.Hang(t)
	for range 2 { // On the open connection, and then on a new one.
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if err := f.Resume(ctx, sb); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Resume gives %v", err)
		}
		cancel()
	}
	f.engine.Up(t)
	if got := f.inspect("vm").Phase; got != schema.Suspended {
		t.Errorf("it is %s", got)
	}
}

func TestADaemonThatIsDownEndsAWatchAndIsReachedAgain(t *testing.T) {
	f := setup(t)
	sb := f.define("vm")
	events, ended := make(chan drivers.Ref, 16), make(chan error)
	go func() {
		ended <- f.Driver.(drivers.Watcher).Watch(t.Context(), nil, func(ref drivers.Ref) { events <- ref })
	}()
	<-events
	f.mark("vm", schema.Active)
	if got := <-events; got != sb.Ref {
		t.Errorf("a marker is announced as %+v", got)
	}

	f.engine.Down(t)
	if err := <-ended; err == nil {
		t.Error("Watch ended without an error")
	}
	got, err := f.Inspect(t.Context(), sb.Ref)
	if got.Phase != schema.Unknown || !errors.Is(err, drivers.ErrNoEffect) || !strings.Contains(err.Error(), "check that libvirtd") {
		t.Errorf("Inspect gives %s, %v", got.Phase, err)
	}
	f.engine.Up(t)
	_, err = f.Observe(t.Context(), nil)
	rig.Must(t, err)
}

func TestAHostReachesADaemonOverTCP(t *testing.T) {
	f := setup(t)
	sb := f.define("vm")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer listener.Close()
	daemon, err := net.Dial("unix", f.engine.Path("run/libvirt/libvirt-sock"))
	rig.Must(t, err)
	defer daemon.Close()
	go func() {
		if client, err := listener.Accept(); err == nil {
			defer client.Close()
			go func() { _, _ = io.Copy(daemon, client) }()
			_, _ = io.Copy(client, daemon)
		}
	}()

	remote, err := libvirt.Open(schema.Target{Host: "qemu+tcp://" + listener.Addr().String() + "/system"}, rig.Lookup(nil))
	rig.Must(t, err)
	defer remote.Close()
	if got, err := remote.Inspect(t.Context(), drivers.Ref{Name: "vm"}); got.Ref != sb.Ref {
		t.Errorf("Inspect gives %+v, %v", got.Ref, err)
	}
	if _, err := remote.(drivers.Guarder).PlanUninstall(t.Context(), drivers.GuardOptions{ConfigDir: t.TempDir()}); err == nil {
		t.Error("it would change this machine's hooks for a remote daemon")
	}
}
