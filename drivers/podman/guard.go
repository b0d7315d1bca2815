package podman

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
)

// systemHooks is the one folder that Podman reads hooks from unless hooks_dir is set.
const systemHooks = "/usr/share/containers/oci/hooks.d"

var _ drivers.Guarder = (*driver)(nil)

// GuardFiles implements [drivers.Guarder].
func (d *driver) GuardFiles(opts drivers.GuardOptions) ([]drivers.GuardFile, error) {
	if opts.ProtectStorage {
		return nil, errors.New("no hook runs before Podman removes a container, so this guard cannot protect storage")
	}
	path, err := d.hookPath(opts)
	if err != nil {
		return nil, err
	}
	content, err := json.MarshalIndent(map[string]any{
		"version": "1.0.0",
		"stages":  []string{"createRuntime"},
		"when":    map[string]bool{"always": true},
		"hook":    map[string]any{"path": opts.Executable, "args": d.hookCommand(opts), "timeout": 2 * hookTimeout / time.Second},
	}, "", "  ")
	note := "Also run podman volume create " + guardVolume + ", and keep the service enabled: without it no container starts."
	return []drivers.GuardFile{{Path: path, Content: string(content) + "\n", Note: note}}, err
}

func (d *driver) hookCommand(opts drivers.GuardOptions) []string {
	return []string{opts.Executable, "guard", "run", "podman", d.Endpoint().String()}
}

func (d *driver) hookPath(opts drivers.GuardOptions) (string, error) {
	host := d.Endpoint().String()
	if _, err := localEndpoint(host); err != nil {
		return "", err
	}
	if opts.ConfigDir == "" && host != rootfulHost {
		return "", fmt.Errorf("%s is not root's usual service: give --config-dir a folder that is in hooks_dir of its containers.conf", host)
	}
	return filepath.Abs(filepath.Join(cmp.Or(opts.ConfigDir, systemHooks), "sandhold.json"))
}

// PlanInstall implements [drivers.Guarder].
func (d *driver) PlanInstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	files, err := d.GuardFiles(opts)
	if err != nil {
		return nil, err
	}
	hook := files[0]
	if opts.ConfigDir == "" {
		if err := runnableByAll(opts.Executable); err != nil {
			return nil, err
		}
	}
	_, found, err := d.Volume(ctx, guardVolume)
	if err != nil {
		return nil, err
	}
	var steps []drivers.GuardStep
	if !found {
		steps = append(steps, drivers.GuardStep{
			Summary: "create volume " + guardVolume + ", for verifying the guard",
			Do: func(ctx context.Context) error {
				_, err := d.EnsureVolume(ctx, guardVolume, nil)
				return err
			},
		})
	}
	if !moby.InPlace(hook) {
		steps = append(steps, drivers.GuardStep{
			Summary: "write " + hook.Path + ", and verify that Podman runs it",
			Do:      func(ctx context.Context) error { return d.installHook(ctx, opts, hook) },
		})
	}
	return steps, nil
}

// installHook leaves no hook behind that fails, since that would refuse every container.
func (d *driver) installHook(ctx context.Context, opts drivers.GuardOptions, hook drivers.GuardFile) error {
	probe, err := json.Marshal(hookState{Annotations: map[string]string{probeKey: "trial"}})
	if err != nil {
		return err
	}
	argv := d.hookCommand(opts)
	trial := exec.CommandContext(ctx, argv[0], argv[1:]...)
	trial.Stdin = bytes.NewReader(probe)
	if output, err := trial.CombinedOutput(); !strings.Contains(string(output), errProbe.Error()) {
		return fmt.Errorf("%s does not work as a hook: %s", opts.Executable, cmp.Or(strings.TrimSpace(string(output)), fmt.Sprint(err)))
	}

	if err := moby.WriteFile(hook); err != nil {
		return err
	}
	status, err := d.VerifyGuard(ctx)
	if err == nil && !status.Verified {
		err = fmt.Errorf("%s; check that %s is in hooks_dir of containers.conf", status.Detail, filepath.Dir(hook.Path))
	}
	if err == nil {
		err = d.checkOthersPass(ctx)
	}
	if err != nil {
		return errors.Join(err, os.Remove(hook.Path))
	}
	return nil
}

// runnableByAll checks a program that every user's containers will need in order to start.
func runnableByAll(program string) error {
	path, err := filepath.EvalSymlinks(program)
	if err != nil {
		return err
	}
	for _, path := range []string{program, path} {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if info, err := os.Stat(path); err == nil && info.Mode()&0o001 == 0 {
				return fmt.Errorf("every user's Podman would run %s, but %s is closed to them: run a copy in /usr/local/bin", program, path)
			}
		}
	}
	return nil
}

// PlanUninstall implements [drivers.Guarder]. While the service is down the volume
// stays, which does no harm.
func (d *driver) PlanUninstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	path, err := d.hookPath(opts)
	if err != nil {
		return nil, err
	}
	steps := moby.RemovalSteps(path)
	ctx, cancel := context.WithTimeout(ctx, hookTimeout/2)
	defer cancel()
	if _, found, _ := d.Volume(ctx, guardVolume); found {
		steps = append(steps, drivers.GuardStep{
			Summary: "remove volume " + guardVolume,
			Do:      func(ctx context.Context) error { return d.RemoveVolume(ctx, guardVolume) },
		})
	}
	return steps, nil
}
