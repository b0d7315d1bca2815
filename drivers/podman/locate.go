package podman

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/drivers/internal/tunnel"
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
	if endpoint.URL.Path == "" {
		return endpoint, errors.New("an ssh host needs the socket's path, as in ssh://USER@HOST/run/podman/podman.sock")
	}
	login := tunnel.LoginAt(endpoint.URL, getenv("CONTAINER_SSHKEY"))
	endpoint.Tunnel = login.Command("podman", "--url=unix://"+endpoint.URL.Path, "system", "dial-stdio")
	return endpoint, nil
}
