// Package podman drives Podman containers through the REST service. Its guard is an OCI hook.
package podman

import (
	"os"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/schema"
)

type driver struct {
	*moby.Driver
	// getenv and uid are those of the user who runs sandhold.
	getenv func(string) string
	uid    int
}

// Open returns a driver for the Podman service at the target's host, else at
// CONTAINER_HOST, else at this user's usual socket. It does not contact the service.
func Open(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	return open(target, getenv, os.Geteuid())
}

func open(target schema.Target, getenv func(string) string, uid int) (drivers.Driver, error) {
	endpoint, err := locate(target, getenv, uid)
	if err != nil {
		return nil, err
	}
	engine, err := connect(endpoint)
	if err != nil {
		return nil, err
	}
	return &driver{Driver: engine, getenv: getenv, uid: uid}, nil
}

func connect(endpoint moby.Endpoint) (*moby.Driver, error) {
	const hint = "start its service with systemctl enable --now podman.socket (add --user if rootless)"
	return moby.New(moby.Product{Name: "Podman", StartHint: hint}, endpoint)
}
