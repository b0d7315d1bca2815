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

const (
	// systemHooks is the only folder that Podman reads hooks from, unless hooks_dir is set.
	systemHooks = "/usr/share/containers/oci/hooks.d"
	hookFile    = "sandhold.json"
)

var _ drivers.Guarder = (*driver)(nil)

// place is where a guard's files go.
type place struct {
	// hook is the path of the file that makes Podman run sandhold.
	hook string
	// user is set if the guard must also add the hook's folder to a rootless user's settings.
	user userConfig
}

func (d *driver) place(opts drivers.GuardOptions) (place, error) {
	host := d.Endpoint().String()
	if _, err := localEndpoint(host); err != nil {
		return place{}, err
	}
	if opts.ConfigDir != "" || host == rootfulHost {
		hook, err := filepath.Abs(filepath.Join(cmp.Or(opts.ConfigDir, systemHooks), hookFile))
		return place{hook: hook}, err
	}
	if own, _ := moby.ParseEndpoint(usualHost(d.getenv, d.uid)); host != own.String() {
		return place{}, fmt.Errorf("%s is not the usual Podman service of root or of this user: run sandhold as the user "+
			"who owns that service, or give --config-dir a folder that is in hooks_dir of its containers.conf", host)
	}
	user, err := findUserConfig(d.getenv)
	return place{hook: filepath.Join(user.hooks(), hookFile), user: user}, err
}

// GuardFiles implements [drivers.Guarder]. The first file is the hook.
func (d *driver) GuardFiles(opts drivers.GuardOptions) ([]drivers.GuardFile, error) {
	_, files, err := d.guardFiles(opts)
	return files, err
}

func (d *driver) guardFiles(opts drivers.GuardOptions) (place, []drivers.GuardFile, error) {
	if opts.ProtectStorage {
		return place{}, nil, errors.New("no hook runs before Podman removes a container, so this guard cannot protect storage")
	}
	at, err := d.place(opts)
	if err != nil {
		return place{}, nil, err
	}
	content, err := json.MarshalIndent(map[string]any{
		"version": "1.0.0",
		"stages":  []string{"createRuntime"},
		"when":    map[string]bool{"always": true},
		"hook":    map[string]any{"path": opts.Executable, "args": d.hookCommand(opts), "timeout": 2 * hookTimeout / time.Second},
	}, "", "  ")
	note := "Also run podman volume create " + guardVolume + ". Keep podman.socket enabled: without the service, no container starts."
	files := []drivers.GuardFile{{Path: at.hook, Content: string(content) + "\n", Note: note}}
	if at.user != "" {
		files = append(files, at.user.dropIn())
	}
	return at, files, err
}

func (d *driver) hookCommand(opts drivers.GuardOptions) []string {
	return []string{opts.Executable, "guard", "run", "podman", d.Endpoint().String()}
}

// PlanInstall implements [drivers.Guarder].
func (d *driver) PlanInstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	at, files, err := d.guardFiles(opts)
	if err != nil {
		return nil, err
	}
	if opts.ConfigDir == "" && at.user == "" {
		if err := runnableByAll(opts.Executable); err != nil {
			return nil, err
		}
	}
	_, found, err := d.Volume(ctx, guardVolume)
	if err != nil {
		return nil, err
	}
	var steps []drivers.GuardStep
	if at.user != "" {
		if steps, err = d.planDropIn(ctx, at.user); err != nil {
			return nil, err
		}
	}
	if !found {
		steps = append(steps, drivers.GuardStep{
			Summary: "create volume " + guardVolume + ", for verifying the guard",
			Do: func(ctx context.Context) error {
				_, err := d.EnsureVolume(ctx, guardVolume, nil)
				return err
			},
		})
	}
	if hook := files[0]; !moby.InPlace(hook) {
		steps = append(steps, drivers.GuardStep{
			Summary: "write " + hook.Path + ", and verify that Podman runs it",
			Do:      func(ctx context.Context) error { return d.installHook(ctx, opts, hook) },
		})
	}
	return steps, nil
}

// installHook writes the hook and tests it. If the test fails, it puts back what was there. A broken
// hook would keep every container from starting, and without the previous hook held ones could start.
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

	undo := func() error { return os.Remove(hook.Path) }
	if previous, err := os.ReadFile(hook.Path); err == nil {
		undo = func() error { return moby.WriteFile(drivers.GuardFile{Path: hook.Path, Content: string(previous)}) }
	}
	if err := moby.WriteFile(hook); err != nil {
		return err
	}
	status, err := d.VerifyGuard(ctx)
	if err == nil && !status.Verified {
		err = fmt.Errorf("%s; check that %s is in hooks_dir of containers.conf, and restart Podman's service if that setting is new",
			status.Detail, filepath.Dir(hook.Path))
	}
	if err == nil {
		err = d.checkOthersPass(ctx)
	}
	if err != nil {
		return errors.Join(err, undo())
	}
	return nil
}

// runnableByAll checks that every user may run the program. Every user's Podman runs the
// hooks in systemHooks, and starts no container if a hook cannot run.
func runnableByAll(program string) error {
	path, err := filepath.EvalSymlinks(program)
	if err != nil {
		return err
	}
	for _, path := range []string{program, path} {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			if info, err := os.Stat(path); err == nil && info.Mode()&0o001 == 0 {
				return fmt.Errorf("every user's Podman would run %s, but %s is closed to other users: "+
					"copy sandhold to /usr/local/bin, and install the guard with that copy", program, path)
			}
		}
	}
	return nil
}

// PlanUninstall implements [drivers.Guarder]. If the service is down, the guard's volume
// stays behind, which does no harm.
func (d *driver) PlanUninstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	at, err := d.place(opts)
	if err != nil {
		return nil, err
	}
	steps := moby.RemovalSteps(at.hook)
	if at.user != "" {
		steps = append(steps, at.user.planRemoval()...)
	}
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
