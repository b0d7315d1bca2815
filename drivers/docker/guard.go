package docker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/internal/base/text"
)

const (
	// settleTimeout bounds waiting for the plugin to start or the daemon to reload.
	settleTimeout = 10 * time.Second
	// probeTimeout limits each check during that wait. A daemon whose plugin is down does not answer.
	probeTimeout = 3 * time.Second
)

var _ drivers.Guarder = (*driver)(nil)

// installation is the guard of one daemon, as the options describe it.
//
// If daemon.json names a plugin that does not answer, dockerd exits and does not start again. So an
// install edits daemon.json last, once the plugin answers, and an uninstall edits it first.
type installation struct {
	driver     *driver
	plugin     plugin
	command    []string
	answer     string
	units      []drivers.GuardFile // the service, then the socket
	configPath string
	systemctl  systemctl
}

func (d *driver) installation(opts drivers.GuardOptions) (installation, error) {
	p, err := pluginFor(d.Endpoint())
	if err != nil {
		return installation{}, err
	}
	if opts.ConfigDir == "" && p != usualPlugin {
		return installation{}, fmt.Errorf("%s is not Docker's default socket, so sandhold cannot tell where its daemon.json is; pass that folder to --config-dir", d.Endpoint())
	}
	dir, err := filepath.Abs(cmp.Or(opts.ConfigDir, usualConfigDir))
	command := []string{opts.Executable, "guard", "run", "docker", d.Endpoint().String()}
	if opts.ProtectStorage {
		command = append(command, protectArgument)
	}
	return installation{
		driver: d, plugin: p, command: command, answer: probeAnswer(opts.ProtectStorage), units: p.units(dir, command),
		configPath: filepath.Join(dir, configName), systemctl: findSystemctl(d.getenv),
	}, err
}

// GuardFiles implements [drivers.Guarder].
func (d *driver) GuardFiles(opts drivers.GuardOptions) ([]drivers.GuardFile, error) {
	in, err := d.installation(opts)
	if err != nil {
		return nil, err
	}
	return append(in.units, drivers.GuardFile{
		Path:    in.configPath,
		Content: fmt.Sprintf("{\n  %q: [%q]\n}\n", pluginsKey, in.plugin),
		Note: "Once the socket is up, merge this into the file and send dockerd SIGHUP. " +
			"If dockerd has an --authorization-plugin flag, do neither: add one more such flag, and restart dockerd.",
	}), nil
}

// PlanInstall implements [drivers.Guarder].
func (d *driver) PlanInstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	in, err := d.installation(opts)
	if err != nil {
		return nil, err
	}
	attach, err := in.attachSteps(ctx)
	if err != nil {
		return nil, err
	}
	steps, err := in.pluginSteps(ctx)
	if err != nil {
		return nil, err
	}
	if len(steps) > 0 && !opts.ProtectStorage && in.protectsStorage(ctx) {
		steps[len(steps)-1].Summary += ", after which the guard NO LONGER PROTECTS the storage of held sandboxes; to keep that, pass --protect-storage"
	}
	return append(steps, attach...), nil
}

// pluginSteps returns the steps that make the plugin answer, now and after a reboot.
func (in installation) pluginSteps(ctx context.Context) ([]drivers.GuardStep, error) {
	answers := in.answers(ctx) == nil
	if in.systemctl == "" {
		if !answers {
			return nil, fmt.Errorf("this machine has no systemd to run the guard. Have your supervisor start %s before dockerd and keep it running, then install again",
				text.Command(in.command...))
		}
		return nil, nil
	}
	var steps []drivers.GuardStep
	for _, unit := range in.units {
		if !moby.InPlace(unit) {
			steps = append(steps, drivers.GuardStep{Summary: "write " + unit.Path, Do: func(context.Context) error { return moby.WriteFile(unit) }})
		}
	}
	socket := in.plugin.socketUnit()
	if len(steps) == 0 && answers && in.systemctl.run(ctx, []string{"is-enabled", socket}) == nil {
		return nil, nil
	}
	return append(steps, drivers.GuardStep{Summary: "enable and start " + socket, Do: func(ctx context.Context) error {
		if err := in.systemctl.run(ctx,
			[]string{"link", in.units[0].Path},
			[]string{"enable", "--now", in.units[1].Path},
			[]string{"try-restart", in.plugin.serviceUnit()},
		); err != nil {
			return err
		}
		return settle(ctx, in.answers)
	}}), nil
}

// PlanUninstall implements [drivers.Guarder].
func (d *driver) PlanUninstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	in, err := d.installation(opts)
	if err != nil {
		return nil, err
	}
	steps, err := in.detachSteps(ctx)
	if err != nil {
		return nil, err
	}
	removals := moby.RemovalSteps(in.units[0].Path, in.units[1].Path)
	if socket := in.plugin.socketUnit(); len(removals) == len(in.units) && in.systemctl != "" {
		steps = append(steps, drivers.GuardStep{Summary: "stop and disable " + socket, Do: func(ctx context.Context) error {
			// Link the units first. An install or uninstall that was cut short may have left them unlinked.
			return in.systemctl.run(ctx,
				[]string{"link", in.units[0].Path, in.units[1].Path},
				[]string{"stop", socket, in.plugin.serviceUnit()},
				[]string{"disable", socket, in.plugin.serviceUnit()},
			)
		}})
	}
	return append(steps, removals...), nil
}

func (in installation) answers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answer, err := in.plugin.probe(ctx)
	if err == nil && answer != in.answer {
		err = fmt.Errorf("the guard at %s answers %q", in.plugin.socket(), answer)
	}
	return err
}

// protectsStorage reports whether the installed guard protects storage. The guard need not be running.
func (in installation) protectsStorage(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answer, _ := in.plugin.probe(ctx)
	service, _ := os.ReadFile(in.units[0].Path)
	return answer == probeAnswer(true) || strings.Contains(string(service), strconv.Quote(protectArgument))
}

func settle(ctx context.Context, check func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, check(ctx) },
		backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(settleTimeout))
	return err
}
