package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
)

// mendRejection is the advice after a reload that had no effect. It must not be just to restart,
// since dockerd does not start with a file that it rejects.
const mendRejection = "dockerd's log says why: see journalctl -u docker. A usual cause is a setting that is both in the file and " +
	"a flag of dockerd. Mend that before you restart dockerd, which does not start with a file that it rejects"

// attachSteps returns the step that makes the daemon consult the guard, unless it does already.
func (in installation) attachSteps(ctx context.Context) ([]drivers.GuardStep, error) {
	config, err := readDaemonConfig(in.configPath)
	if err != nil {
		return nil, err
	}
	daemons := daemonsReading(in.configPath)
	configured := len(daemons) > 0 && slices.Contains(config.Plugins, in.plugin) || slices.ContainsFunc(daemons, in.inFlagsOf)
	if consulted, _ := in.consulted(ctx); consulted && configured {
		return nil, nil
	}
	daemon, err := in.attachable(daemons)
	if err != nil {
		return nil, err
	}
	summary := fmt.Sprintf("add %s to %s in %s", in.plugin, pluginsKey, in.configPath)
	return []drivers.GuardStep{{Summary: summary + describeReload(daemon), Do: in.attach}}, nil
}

// attachable returns the one daemon that reads the file, if the guard can safely be added there.
func (in installation) attachable(daemons []dockerd) (dockerd, error) {
	switch {
	case len(daemons) == 0:
		return dockerd{}, errNoReader(in.configPath)
	case len(daemons) > 1:
		return dockerd{}, fmt.Errorf("%s and %s both read %s, and a guard serves only one daemon. "+
			"Give each daemon its own file with dockerd --config-file, and install again", daemons[0], daemons[1], in.configPath)
	case len(daemons[0].plugins) > 0:
		return dockerd{}, fmt.Errorf("%s was started with --authorization-plugin, so it cannot take the guard from %s. "+
			"Remove that flag, list %s under %q in the file instead, restart dockerd, and install again",
			daemons[0], in.configPath, strings.Join(daemons[0].plugins, " and "), pluginsKey)
	}
	return daemons[0], nil
}

func (in installation) attach(ctx context.Context) error {
	if err := settle(ctx, in.answers); err != nil {
		return err
	}
	// Look again: dockerd may have restarted with other flags while the plan waited for approval.
	daemon, err := in.attachable(daemonsReading(in.configPath))
	if err != nil {
		return err
	}
	if err := setPlugin(in.configPath, in.plugin, true); err != nil {
		return err
	}
	if err := in.reloadUntil(ctx, true, daemon); err != nil {
		// Undo the edit, so that dockerd's next start does not depend on a guard that may not work.
		return errors.Join(fmt.Errorf("the guard was taken out of %s again: %w", in.configPath, err),
			setPlugin(in.configPath, in.plugin, false), reload(daemon))
	}
	return nil
}

// detachSteps returns the step that makes the daemon do without the guard, unless it does already.
func (in installation) detachSteps(ctx context.Context) ([]drivers.GuardStep, error) {
	config, err := readDaemonConfig(in.configPath)
	if err != nil {
		return nil, err
	}
	daemons, consulted, err := in.detachable(ctx)
	// An uninstall that was killed may have changed the file and not yet told the daemon.
	if err != nil || !consulted && !slices.Contains(config.Plugins, in.plugin) {
		return nil, err
	}
	summary := fmt.Sprintf("remove %s from %s in %s", in.plugin, pluginsKey, in.configPath)
	return []drivers.GuardStep{{Summary: summary + describeReload(daemons...), Do: in.detach}}, nil
}

// detachable returns the daemons that read the file, and whether the guard may be in use.
// It fails if editing the file would leave a daemon that depends on the guard.
func (in installation) detachable(ctx context.Context) (daemons []dockerd, consulted bool, err error) {
	for _, d := range runningDaemons() {
		if in.inFlagsOf(d) {
			return nil, false, fmt.Errorf("%s was started with --authorization-plugin=%s, and cannot work without the guard. "+
				"Remove that flag, restart dockerd, and uninstall again", d, in.plugin)
		}
	}
	daemons, consulted = daemonsReading(in.configPath), in.mayBeConsulted(ctx)
	if consulted && len(daemons) == 0 {
		return nil, false, errNoReader(in.configPath)
	}
	return daemons, consulted, nil
}

func (in installation) detach(ctx context.Context) error {
	daemons, consulted, err := in.detachable(ctx)
	if err != nil {
		return err
	}
	if err := setPlugin(in.configPath, in.plugin, false); err != nil {
		return err
	}
	if !consulted {
		return reload(daemons...)
	}
	return in.reloadUntil(ctx, false, daemons...)
}

func (in installation) inFlagsOf(d dockerd) bool {
	return slices.Contains(d.plugins, string(in.plugin))
}

// reloadUntil reloads, and waits until the daemon consults the guard or no longer does.
func (in installation) reloadUntil(ctx context.Context, want bool, daemons ...dockerd) error {
	if err := reload(daemons...); err != nil {
		return err
	}
	return settle(ctx, func(ctx context.Context) error {
		consulted, err := in.consulted(ctx)
		if err == nil && consulted != want {
			err = fmt.Errorf("dockerd did not accept %s. %s", in.configPath, mendRejection)
		}
		return err
	})
}

// consulted reports whether the daemon asks the guard, even if the guard does not work.
func (in installation) consulted(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	status, err := in.driver.VerifyGuard(ctx)
	return status.Verified || strings.Contains(status.Detail, "plugin "+string(in.plugin)+":"), err
}

// mayBeConsulted is false only if the daemon is down, or is seen to do without the guard.
func (in installation) mayBeConsulted(ctx context.Context) bool {
	consulted, err := in.consulted(ctx)
	return consulted || err != nil && !moby.Unreachable(err)
}
