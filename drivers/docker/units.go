package docker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/internal/base/text"
)

// plugin is the guard's name, for the daemon and for systemd.
type plugin string

const usualPlugin plugin = "sandhold"

// pluginFor gives each daemon its own name, because all daemons on a machine look for plugins in one folder.
func pluginFor(endpoint moby.Endpoint) (plugin, error) {
	path, local := endpoint.Socket()
	if !local {
		return "", fmt.Errorf("the guard runs beside the daemon: install it on that machine, not through %s", endpoint)
	}
	if usual, _ := moby.ParseEndpoint(client.DefaultDockerHost); usual.String() == endpoint.String() {
		return usualPlugin, nil
	}
	sum := sha256.Sum256([]byte(path))
	return plugin(fmt.Sprintf("%s-%x", usualPlugin, sum[:4])), nil
}

func (p plugin) socket() string      { return "/run/docker/plugins/" + string(p) + ".sock" }
func (p plugin) socketUnit() string  { return string(p) + "-guard.socket" }
func (p plugin) serviceUnit() string { return string(p) + "-guard.service" }

// The daemon asks every plugin when it lists volumes, so a socket that is left behind would stall each list.
const socketUnit = `[Unit]
Description=Socket of sandhold's guard for Docker
Before=docker.service

[Socket]
ListenStream=%s
SocketMode=0600
RemoveOnStop=yes

[Install]
WantedBy=sockets.target
`

// outlastsDocker makes systemd stop the guard after Docker, and so after every unit that uses Docker.
const outlastsDocker = "Before=docker.service\n"

// The daemon refuses every call while its plugin is away. So systemd must never give up
// restarting the guard, and must keep it running at shutdown for as long as the daemon runs.
const serviceUnit = `[Unit]
Description=sandhold's guard for Docker
Requires=%[1]s
After=%[1]s
` + outlastsDocker + `StartLimitIntervalSec=0

[Service]
ExecStart=%[2]s
Restart=on-failure
NoNewPrivileges=yes
`

// units returns the service and its socket. systemd expands % and $ even inside quotes.
func (p plugin) units(dir string, command []string) []drivers.GuardFile {
	words := make([]string, len(command))
	for i, word := range command {
		if i > 0 { // Variables are not expanded in the program's path.
			word = strings.ReplaceAll(word, "$", "$$")
		}
		words[i] = strconv.Quote(strings.ReplaceAll(word, "%", "%%"))
	}
	service, socket := filepath.Join(dir, p.serviceUnit()), filepath.Join(dir, p.socketUnit())
	return []drivers.GuardFile{
		{
			Path: service, Content: fmt.Sprintf(serviceUnit, p.socketUnit(), strings.Join(words, " ")),
			Note: "Then run " + text.Command("systemctl", "link", service),
		},
		{
			Path: socket, Content: fmt.Sprintf(socketUnit, p.socket()),
			Note: "Then run " + text.Command("systemctl", "enable", "--now", socket),
		},
	}
}

// unitAdvice says how to update a unit that an older "guard install" wrote for this machine's usual
// daemon, if that unit lets systemd stop the guard too early. Otherwise it returns "".
func unitAdvice(endpoint moby.Endpoint, protectStorage bool) string {
	if p, _ := pluginFor(endpoint); p != usualPlugin {
		return ""
	}
	unit, err := os.ReadFile(filepath.Join(usualConfigDir, usualPlugin.serviceUnit()))
	if err != nil || strings.Contains(string(unit), outlastsDocker) {
		return ""
	}
	command := "sudo sandhold guard install docker"
	if protectStorage {
		command += " --protect-storage"
	}
	return fmt.Sprintf(". An older sandhold wrote its systemd unit: run %q to update the unit", command)
}

// systemctl is the path of that program, or "" on a machine without systemd.
type systemctl string

func findSystemctl(getenv func(string) string) systemctl {
	if path := getenv("SANDHOLD_SYSTEMCTL"); path != "" || present("/run/systemd/system") == "" { // As sd_booted(3) does.
		return systemctl(path)
	}
	return "systemctl"
}

// run runs systemctl once for each list of arguments, until one fails.
func (s systemctl) run(ctx context.Context, calls ...[]string) error {
	for _, args := range calls {
		if output, err := exec.CommandContext(ctx, string(s), args...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s: %w: %s", text.Command(args...), err, bytes.TrimSpace(output))
		}
	}
	return nil
}
