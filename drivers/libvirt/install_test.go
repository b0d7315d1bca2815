//go:build e2e

package libvirt_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// tree returns the mode and content of everything in a folder.
func (f fixture) tree(dir string) map[string]string {
	f.Helper()
	files := map[string]string{}
	rig.Must(f, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // A folder has none.
			files[path] = fmt.Sprint(info.Mode(), " ", string(content))
		}
		return err
	}))
	return files
}

// failInstall checks that an install fails, and that it leaves the configuration as it was.
func (f fixture) failInstall(ctx context.Context, opts drivers.GuardOptions, want ...string) {
	f.Helper()
	before := f.tree(opts.ConfigDir)
	steps, err := f.PlanInstall(f.Context(), opts)
	rig.Must(f, err)
	for _, step := range steps {
		if err = step.Do(ctx); err != nil {
			break
		}
	}
	for _, words := range want {
		if !strings.Contains(fmt.Sprint(err), words) {
			f.Errorf("the install gives %v, want %q", err, words)
		}
	}
	if after := f.tree(opts.ConfigDir); !maps.Equal(before, after) {
		f.Errorf("the install left %q, where there was %q", after, before)
	}
}

func TestAFailedFirstInstallLeavesNothingBehind(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.mark("vm", schema.Released) // A hook without its program would refuse this domain.
	opts := drivers.GuardOptions{Executable: f.engine.Path("absent"), ConfigDir: f.engine.Path("etc")}
	f.failInstall(t.Context(), opts, "the hook /etc/libvirt/hooks/qemu.d/sandhold exited with status 1", "is missing", "left no hook behind")
	f.virsh("start", "vm")

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	f.failInstall(interrupted, opts, "canceled", "left no hook behind")

	f.install()
	f.expectVerified(true)
}

func TestAnInstallInAFolderThatTheDaemonDoesNotReadIsUndone(t *testing.T) {
	f := setup(t)
	f.failInstall(t.Context(), drivers.GuardOptions{Executable: os.Args[0], ConfigDir: t.TempDir()}, "--config-dir", "left no hook behind")
}

func TestAFailedReinstallRestoresTheWorkingGuard(t *testing.T) {
	f := setup(t)
	opts := f.install()
	f.define("vm")
	f.mark("vm", schema.Active)
	rig.Must(t, os.Chmod(f.engine.Path("etc/hooks/qemu.d/sandhold"), 0o700))

	opts.Executable = f.engine.Path("absent")
	f.failInstall(t.Context(), opts, "is missing", "restored the previous hook")
	f.expectVerified(true)
	f.expectRefusal("start", "vm")
}

func TestTheGuardWorksOnADaemonThatMigratesOnlyWithTLS(t *testing.T) {
	f := setup(t)
	f.engine.Down(t)
	config, err := os.ReadFile(f.engine.Path("etc/qemu.conf"))
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(f.engine.Path("etc/qemu.conf"), append(config, "migrate_tls_force = 1\n"...), 0o600))
	f.engine.Up(t)
	f.define("vm")
	f.mark("vm", schema.Active)
	itself := "qemu+unix:///system?socket=" + f.engine.Path("run/libvirt/libvirt-sock")
	if _, err := f.engine.Virsh("migrate", "--offline", "--persistent", "vm", itself); !strings.Contains(fmt.Sprint(err), "VIR_MIGRATE_TLS") {
		t.Fatalf("the daemon does not insist on TLS: %v", err)
	}

	f.expectVerified(false)
	f.install()
	f.expectVerified(true)
	f.expectRefusal("start", "vm")
}

// The kernel here may have no AppArmor. A program whose interpreter is not executable fails in the same
// way as one that AppArmor forbids: it passes the shell's test -x, and then exec fails with EACCES.
func TestAnInstallThatMayNotRunSandholdAdvisesAFolderThatAppArmorAllows(t *testing.T) {
	f := setup(t)
	opts := drivers.GuardOptions{Executable: f.engine.Path("forbidden"), ConfigDir: f.engine.Path("etc")}
	rig.Must(t, os.WriteFile(opts.Executable, []byte("#!"+f.engine.Path("etc/qemu.conf")+"\n"), 0o755))
	f.failInstall(t.Context(), opts, "Permission denied", "AppArmor", "--executable /usr/bin/sandhold")

	profile, err := os.ReadFile(rig.Tool(t, "libvirt-profile/etc/apparmor.d/usr.sbin.libvirtd"))
	rig.Must(t, err)
	rules := regexp.MustCompile(`(?m)^\s*(/\S+) \w*x\w*,$`).FindAllStringSubmatch(string(profile), -1)
	for program, want := range map[string]bool{
		"/etc/libvirt/hooks/qemu.d/sandhold": true, "/usr/bin/sandhold": true, "/usr/local/bin/sandhold": false,
	} {
		mayRun := slices.ContainsFunc(rules, func(rule []string) bool {
			folder, recursive := strings.CutSuffix(rule[1], "**")
			matched, _ := path.Match(rule[1], program)
			return matched || recursive && strings.HasPrefix(program, folder)
		})
		if mayRun != want {
			t.Errorf("Debian's profile lets libvirtd run %s: %t", program, mayRun)
		}
	}
}
