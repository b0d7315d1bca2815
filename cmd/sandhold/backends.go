package main

import (
	"context"
	"errors"
	"io"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/docker"
	"github.com/sandhold/sandhold/drivers/kubernetes"
	"github.com/sandhold/sandhold/drivers/libvirt"
	"github.com/sandhold/sandhold/drivers/podman"
	"github.com/sandhold/sandhold/drivers/process"
	"github.com/sandhold/sandhold/schema"
)

// backend is what a driver's package offers the command line.
type backend struct {
	open func(target schema.Target, getenv func(string) string) (drivers.Driver, error)
	// runGuard is nil where the engine runs no program of ours.
	runGuard func(ctx context.Context, args []string, stdin io.Reader, getenv func(string) string) error
}

func backends() map[schema.Driver]backend {
	return map[schema.Driver]backend{
		schema.Process:    {process.Open, nil},
		schema.Docker:     {docker.Open, docker.RunGuard},
		schema.Podman:     {podman.Open, podman.RunGuard},
		schema.Kubernetes: {kubernetes.Open, nil},
		schema.Libvirt:    {libvirt.Open, libvirt.RunGuard},
	}
}

func openDriver(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	b, ok := backends()[target.Driver]
	if !ok {
		return nil, errors.New("its declaration has an error")
	}
	return b.open(target, getenv)
}
