package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/sandhold/sandhold/drivers"
)

const hookMode = 0o755

func hookPath(opts drivers.GuardOptions) string {
	return filepath.Join(cmp.Or(opts.ConfigDir, "/etc/libvirt"), "hooks", "qemu.d", "sandhold")
}

func (d *driver) GuardFiles(opts drivers.GuardOptions) ([]drivers.GuardFile, error) {
	switch {
	case opts.ProtectStorage:
		return nil, errors.New("libvirt calls no hook before it undefines a domain or deletes a volume: leave out --protect-storage")
	case d.endpoint.instance != "system":
		return nil, errors.New("the libvirt guard is for qemu:///system, not for a session")
	case !filepath.IsAbs(opts.Executable):
		return nil, fmt.Errorf("libvirt needs sandhold's absolute path, not %q", opts.Executable)
	}
	return []drivers.GuardFile{{
		Path: hookPath(opts), Content: hookScript(opts.Executable),
		Note: "make it executable, then reload libvirtd or virtqemud",
	}}, nil
}

func (d *driver) PlanInstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	files, err := d.GuardFiles(opts)
	if err != nil {
		return nil, err
	}
	hook := files[0]
	content, executable, err := d.installedHook(hook.Path)
	if err != nil {
		return nil, err
	}
	status, err := d.VerifyGuard(ctx)
	if err != nil {
		return nil, err
	}

	var steps []drivers.GuardStep
	if content != hook.Content || !executable {
		steps = append(steps, drivers.GuardStep{
			Summary: "write the hook " + hook.Path,
			Do:      func(context.Context) error { return writeHook(hook) },
		})
	}
	if !status.Verified {
		steps = append(steps, drivers.GuardStep{Summary: "reload libvirt, so that it finds the hook; guests keep running", Do: d.reload})
	}
	return steps, nil
}

// PlanUninstall needs no reload: libvirt lists the folder each time that it runs the hooks.
func (d *driver) PlanUninstall(_ context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	path := hookPath(opts)
	if content, _, err := d.installedHook(path); err != nil || content == "" {
		return nil, err
	}
	return []drivers.GuardStep{{
		Summary: "remove the hook " + path,
		Do:      func(context.Context) error { return os.Remove(path) },
	}}, nil
}

// installedHook returns no content if there is no file, and refuses one that is not sandhold's.
func (d *driver) installedHook(path string) (content string, executable bool, err error) {
	if !d.endpoint.local() {
		return "", false, fmt.Errorf("the guard is a file on %s: run this command there, or use sandhold guard print", d.endpoint.host)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	data, err := os.ReadFile(path)
	if err == nil && !strings.HasPrefix(string(data), hookHeader) {
		err = fmt.Errorf("%s is someone else's hook: give it another name", path)
	}
	return string(data), info.Mode()&0o100 != 0, err
}

func writeHook(hook drivers.GuardFile) error {
	dir := filepath.Dir(hook.Path)
	if err := os.MkdirAll(dir, hookMode); err != nil {
		return err
	}
	// The draft stays out of the folder, where libvirt would run it.
	return renameio.WriteFile(hook.Path, []byte(hook.Content), hookMode,
		renameio.WithTempDir(filepath.Dir(dir)), renameio.WithStaticPermissions(hookMode))
}
