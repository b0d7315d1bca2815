package docker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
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

// pluginFor gives each daemon its own, since all on a machine look in one folder.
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

// A socket left behind would stall every list of volumes, for which the daemon asks all plugins.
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

// The daemon refuses every call while its plugin is away, so systemd must never give up on it.
const serviceUnit = `[Unit]
Description=sandhold's guard for Docker
Requires=%[1]s
After=%[1]s
StartLimitIntervalSec=0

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

// systemctl is the path of that program, or "" on a machine without systemd.
type systemctl string

func findSystemctl(getenv func(string) string) systemctl {
	if path := getenv("SANDHOLD_SYSTEMCTL"); path != "" || present("/run/systemd/system") == "" { // As sd_booted(3) does.
		return systemctl(path)
	}
	return "systemctl"
}

// run runs it once for each list of arguments, until one fails.
func (s systemctl) run(ctx context.Context, calls ...[]string) error {
	for _, args := range calls {
		if output, err := exec.CommandContext(ctx, string(s), args...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s: %w: %s", text.Command(args...), err, bytes.TrimSpace(output))
		}
	}
	return nil
}
