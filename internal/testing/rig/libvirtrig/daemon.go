//go:build e2e

// Package libvirtrig boots a private libvirtd, whose domains are real QEMU guests.
package libvirtrig

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/drivers/libvirt"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// Kinds returns the one kind of libvirt engine.
func Kinds() []rig.Kind {
	return []rig.Kind{{Name: "libvirt", Driver: schema.Libvirt, Boot: func(t testing.TB) rig.Engine { return Boot(t) }}}
}

// Engine is one libvirtd with a storage pool named "disks".
type Engine struct {
	// Guests keep running while it is down. Coming up counts as a boot, so autostart acts.
	*rig.Service
	dir string
}

// prepare lays out the daemon's folders in $1. Only two of its drivers are loaded, and
// the account that Debian's build insists on exists in its own view of /etc.
const prepare = `cd "$1"
mkdir -p etc run var/lib var/log var/cache drivers disks "$2"
ln -s /usr/lib/*/libvirt/connection-driver/libvirt_driver_qemu.so /usr/lib/*/libvirt/connection-driver/libvirt_driver_storage.so drivers
{ cat /etc/passwd; echo libvirt-qemu:x:64055:64055::/:/bin/false; } >passwd
{ cat /etc/group; echo libvirt-qemu:x:64055:; } >group
echo 'auth_unix_rw = "none"' >etc/libvirtd.conf
cat >etc/qemu.conf <<END
user = "root"
group = "root"
security_driver = "none"
remember_owner = 0
cgroup_controllers = []
namespaces = []
stdio_handler = "file"
max_core = 0
END`

// serve runs in a mount namespace of its own. What libvirtd learns of QEMU takes seconds,
// so engines share that cache, $2.
const serve = `cd "$1"
rm -f run/libvirt/qemu/autostarted
mount --bind etc /etc/libvirt
mount --bind passwd /etc/passwd
mount --bind group /etc/group
mount --bind run /run
mount --bind var /var
mkdir -p /var/cache/libvirt/qemu/capabilities
ln -sfn /run /var/run
mount --bind "$2" /var/cache/libvirt/qemu/capabilities
LIBVIRT_DRIVER_DIR=$1/drivers exec libvirtd`

// Boot starts an engine, and stops it and its guests when the test ends.
func Boot(t testing.TB) *Engine {
	t.Helper()
	rig.Isolated(t)
	e := &Engine{dir: rig.Dir(t)}
	e.Service = rig.NewService(
		func() *rig.Server {
			return rig.Serve(t, nil, "unshare", "--mount", "sh", "-ec", serve, "sh", e.dir, sharedCache())
		},
		func() error { _, err := e.Virsh("list"); return err },
	)
	_, err := rig.Command(nil, "", "sh", "-ec", prepare, "sh", e.dir, sharedCache())
	rig.Must(t, err)
	e.assembleGuest(t)
	t.Cleanup(e.killGuests)
	e.Up(t)
	e.Must(t, "pool-define-as disks dir --target "+e.Path("disks")+"; pool-autostart disks; pool-start disks")
	return e
}

func sharedCache() string { return filepath.Join(os.TempDir(), "libvirt-capabilities") }

// killGuests ends the QEMU processes, which outlive their daemon.
func (e *Engine) killGuests() {
	files, _ := filepath.Glob(e.Path("run/libvirt/qemu/*.pid"))
	for _, file := range files {
		f, err := os.Open(file)
		if err != nil {
			continue
		}
		lock := syscall.Flock_t{Type: syscall.F_WRLCK}
		if syscall.FcntlFlock(f.Fd(), syscall.F_GETLK, &lock) == nil && lock.Type != syscall.F_UNLCK && lock.Pid > 0 {
			_ = syscall.Kill(int(lock.Pid), syscall.SIGKILL)
		}
		_ = f.Close()
	}
}

// Path returns a path in the engine's folder, where "etc" is its /etc/libvirt.
func (e *Engine) Path(path string) string { return filepath.Join(e.dir, path) }

// Env implements [rig.Engine].
func (e *Engine) Env() []string {
	return []string{
		"LIBVIRT_DEFAULT_URI=qemu+unix:///system?socket=" + e.Path("run/libvirt/libvirt-sock"),
		"RIG_GUARD_DIR=" + e.Path("etc"),
	}
}

// Open implements [rig.Engine].
func (e *Engine) Open(t testing.TB) drivers.Driver {
	t.Helper()
	d, err := libvirt.Open(schema.Target{Driver: schema.Libvirt}, rig.Lookup(e.Env()))
	rig.Must(t, err)
	return d
}

// Profile implements [rig.Engine].
func (e *Engine) Profile() drivertest.Profile {
	return drivertest.Profile{NoSettings: true, Conditional: true, Clues: e.clues, CreateArmed: func(t testing.TB, name string) {
		e.Create(t, name)
		e.Must(t, "autostart", name)
	}}
}

// Virsh runs libvirt's own client.
func (e *Engine) Virsh(args ...string) (string, error) {
	return rig.Command(e.Env(), "", append([]string{"virsh", "--quiet"}, args...)...)
}

// Must is Virsh for a command that has to succeed.
func (e *Engine) Must(t testing.TB, args ...string) string {
	t.Helper()
	output, err := e.Virsh(args...)
	rig.Must(t, err)
	return output
}
