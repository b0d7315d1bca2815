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

// usualHost is where podman.socket listens for this user.
func usualHost(getenv func(string) string, uid int) string {
	if uid == 0 {
		return rootfulHost
	}
	return "unix://" + cmp.Or(getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", uid)) + "/podman/podman.sock"
}

// locate finds the target's service. It never checks whether a socket exists. If it fell back
// on another socket while a service is down, sandhold would act on other containers and holds.
func locate(target schema.Target, getenv func(string) string, uid int) (moby.Endpoint, error) {
	if target.Context != "" || target.Host == "" && getenv("CONTAINER_CONNECTION") != "" {
		return moby.Endpoint{}, errors.New("sandhold does not read Podman's named connections: " +
			"set the target's host to the URI that podman system connection list shows")
	}
	endpoint, err := moby.ParseEndpoint(cmp.Or(target.Host, getenv("CONTAINER_HOST"), usualHost(getenv, uid)))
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
