// Package docker drives Docker containers. Its guard is an authorization plugin.
package docker

import (
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/schema"
)

type driver struct {
	*moby.Driver
	getenv func(string) string
}

// Open returns a driver for the engine that the docker client would reach, given the
// target's host or context and the same environment. It does not contact the engine.
func Open(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	endpoint, err := locate(target, getenv)
	if err != nil {
		return nil, err
	}
	engine, err := connect(endpoint)
	if err != nil {
		return nil, err
	}
	return &driver{Driver: engine, getenv: getenv}, nil
}

func connect(endpoint moby.Endpoint) (*moby.Driver, error) {
	return moby.New(moby.Product{Name: "Docker", StartHint: "start the engine, or check the target's host"}, endpoint)
}
