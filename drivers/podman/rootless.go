package podman

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/docker/docker/api/types/versions"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
)

// appendsHooks is the first version that sandhold trusts to understand {append = true} in
// hooks_dir. Every command of an older Podman fails on a file that has it.
const appendsHooks = "4.9"

// userConfig is the folder of a rootless user's containers.conf.
//
// Podman reads no folder of hooks that such a user can write to. So the guard brings a folder
// of its own, and a drop-in file that adds this folder to the user's hooks_dir.
type userConfig string

// findUserConfig looks where Podman does.
func findUserConfig(getenv func(string) string) (userConfig, error) {
	if getenv("CONTAINERS_CONF") != "" {
		return "", errors.New("CONTAINERS_CONF is set, so Podman would ignore a drop-in file that adds the guard: " +
			"give --config-dir a folder that is in hooks_dir of that file")
	}
	home := getenv("XDG_CONFIG_HOME")
	if home == "" {
		home = filepath.Join(getenv("HOME"), ".config")
	}
	if !filepath.IsAbs(home) {
		return "", errors.New("cannot find this user's containers.conf: set HOME or XDG_CONFIG_HOME to an absolute path")
	}
	return userConfig(filepath.Join(home, "containers")), nil
}

func (c userConfig) hooks() string { return filepath.Join(string(c), "sandhold-hooks.d") }

// dropIn is named so that Podman reads it last. Otherwise "append" would also apply to the
// hooks_dir of the user's later files, which are meant to replace the list.
func (c userConfig) dropIn() drivers.GuardFile {
	quoted, _ := json.Marshal(c.hooks()) // TOML reads a JSON string.
	return drivers.GuardFile{
		Path: filepath.Join(string(c), "containers.conf.d", "zz-sandhold.conf"),
		Content: "# Part of sandhold's guard. To remove it, run: sandhold guard uninstall podman\n" +
			fmt.Sprintf("[engine]\nhooks_dir = [%s, {append = true}]\n", quoted),
		Note: "This file needs Podman " + appendsHooks + " or later. After writing it, run systemctl --user try-restart podman.service.",
	}
}

// planDropIn returns the step that writes the drop-in file, unless the file is in place.
func (d *driver) planDropIn(ctx context.Context, config userConfig) ([]drivers.GuardStep, error) {
	dropIn := config.dropIn()
	if moby.InPlace(dropIn) {
		return nil, nil
	}
	header, err := d.Raw(ctx, http.MethodGet, libpod+"/_ping", nil, nil)
	if err != nil {
		return nil, err
	}
	if version := header.Get(versionHeader); versions.LessThan(version, appendsHooks) {
		return nil, fmt.Errorf("sandhold cannot add a folder of hooks to Podman %s without replacing the others: "+
			"add %q to hooks_dir under [engine] in %s, and install again with --config-dir set to that folder",
			version, config.hooks(), filepath.Join(string(config), "containers.conf"))
	}
	return []drivers.GuardStep{{
		Summary: "write " + dropIn.Path + ", and restart this user's podman.service if it runs",
		Do: func(ctx context.Context) error {
			if err := moby.WriteFile(dropIn); err != nil {
				return err
			}
			// The service reads its settings only when it starts. Containers outlive a restart.
			// If systemd does not run the service, the next step fails and says to restart it.
			_ = exec.CommandContext(ctx, "systemctl", "--user", "try-restart", "podman.service").Run()
			return nil
		},
	}}, nil
}

// planRemoval returns the steps that remove the drop-in file and the emptied folder of hooks.
// A service that still runs needs no restart, because Podman passes over a missing folder.
func (c userConfig) planRemoval() []drivers.GuardStep {
	steps := moby.RemovalSteps(c.dropIn().Path)
	if entries, err := os.ReadDir(c.hooks()); err == nil && (len(entries) == 0 || len(entries) == 1 && entries[0].Name() == hookFile) {
		steps = append(steps, moby.RemovalSteps(c.hooks())...)
	}
	return steps
}
