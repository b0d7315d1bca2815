package podman

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/docker/cli/cli/connhelper/commandconn"
	"github.com/docker/cli/cli/connhelper/ssh"

	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/schema"
)

const rootfulHost = "unix:///run/podman/podman.sock"

// locate never asks whether a socket exists: a service that is down must not turn the
// target into another one, which has other containers and other holds.
func locate(target schema.Target, getenv func(string) string, uid int) (moby.Endpoint, error) {
	if target.Context != "" || target.Host == "" && getenv("CONTAINER_CONNECTION") != "" {
		return moby.Endpoint{}, errors.New("named Podman connections are not read: " +
			"set the target's host to the URI that podman system connection list shows")
	}
	usual := rootfulHost
	if uid != 0 {
		usual = "unix://" + cmp.Or(getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", uid)) + "/podman/podman.sock"
	}
	endpoint, err := moby.ParseEndpoint(cmp.Or(target.Host, getenv("CONTAINER_HOST"), usual))
	if err != nil || endpoint.URL.Scheme != "ssh" {
		return endpoint, err
	}
	args, err := sshArguments(endpoint, getenv("CONTAINER_SSHKEY"))
	endpoint.Tunnel = func(ctx context.Context, _, _ string) (net.Conn, error) { return commandconn.New(ctx, "ssh", args...) }
	return endpoint, err
}

func sshArguments(endpoint moby.Endpoint, key string) ([]string, error) {
	remote, err := ssh.NewSpec(&endpoint.URL)
	if err != nil {
		return nil, err
	}
	if remote.Path == "" {
		return nil, errors.New("an ssh host needs the socket's path, as in ssh://USER@HOST/run/podman/podman.sock")
	}
	flags := []string{"-T", "-o", "ConnectTimeout=30"}
	if key != "" {
		flags = append(flags, "-i", key)
	}
	return remote.Command(flags, "podman", "--url=unix://"+remote.Path, "system", "dial-stdio")
}
