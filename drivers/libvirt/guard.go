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

	"github.com/sandhold/sandhold/drivers"
)

func hookPath(opts drivers.GuardOptions) string {
	return filepath.Join(cmp.Or(opts.ConfigDir, "/etc/libvirt"), "hooks", "qemu.d", "sandhold")
}

func (d *driver) GuardFiles(opts drivers.GuardOptions) ([]drivers.GuardFile, error) {
	switch {
	case opts.ProtectStorage:
		return nil, errors.New("the libvirt guard cannot protect storage, because libvirt calls no hook before it undefines a domain " +
			"or deletes a volume: leave out --protect-storage")
	case d.endpoint.instance != "system":
		return nil, errors.New("the libvirt guard works only for qemu:///system, and this target is a session; sandhold watch can stop held domains there")
	case !filepath.IsAbs(opts.Executable):
		return nil, fmt.Errorf("libvirt needs sandhold's absolute path, not %q", opts.Executable)
	}
	return []drivers.GuardFile{{
		Path: hookPath(opts), Content: hookScript(opts.Executable),
		Note: "make it executable, then reload libvirtd or virtqemud; under AppArmor, sandhold must be in " + allowedFolder,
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

	switch {
	case content != hook.Content || !executable:
		return []drivers.GuardStep{{
			Summary: "write the hook " + hook.Path + ", and reload libvirt if needed; guests keep running",
			Do:      func(ctx context.Context) error { return d.installHook(ctx, hook) },
		}}, nil
	case !status.Verified:
		return []drivers.GuardStep{{Summary: "reload libvirt, so that it finds the hook; guests keep running", Do: d.activate}}, nil
	}
	return nil, nil
}

// installHook puts back what was there if the new hook does not work. A broken hook would keep
// every domain that has a marker from starting, even after its hold is released.
func (d *driver) installHook(ctx context.Context, hook drivers.GuardFile) error {
	before, err := saveHook(hook.Path)
	if err != nil {
		return err
	}
	defer before.discard()
	if err = writeHook(hook); err == nil {
		err = d.activate(ctx)
	}
	if err == nil {
		return nil
	}
	outcome, undoErr := before.restore()
	if undoErr != nil {
		return fmt.Errorf("%w; sandhold could not undo the install either, so remove %s yourself: %w", err, hook.Path, undoErr)
	}
	return fmt.Errorf("%w; sandhold %s", err, outcome)
}

// PlanUninstall needs no reload: libvirt lists the folder each time it runs its hooks.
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

// installedHook reads the hook at path. The content is empty if there is no such file.
// It is an error if sandhold did not write the file.
func (d *driver) installedHook(path string) (content string, executable bool, err error) {
	if !d.endpoint.local() {
		return "", false, fmt.Errorf("the guard is a file on the machine %s: run this command there, or get the file with sandhold guard print", d.endpoint.host)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	data, err := os.ReadFile(path)
	if err == nil && !strings.HasPrefix(string(data), hookHeader) {
		err = fmt.Errorf("%s is a hook that sandhold did not write: rename that file, and run this command again", path)
	}
	return string(data), info.Mode()&0o100 != 0, err
}
