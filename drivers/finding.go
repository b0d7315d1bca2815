package drivers

import (
	"context"
	"errors"
)

// Clue is what an alert says about a sandbox when it does not give the full name. Exactly one field is set.
type Clue struct {
	// Name is a sandbox's name without its namespace. Only an engine that has namespaces gets such a clue.
	Name string
	// ContainerID is the first 12 or more digits of a container's ID, in lower case.
	ContainerID string
	// Pod is a pod's name, without its namespace.
	Pod string
	// PID is a process on the caller's machine, so it matches no sandbox on another machine.
	PID int
}

// Tracer is a driver that can find a sandbox by a [Clue].
type Tracer interface {
	// Trace returns each sandbox that matches the clue, once, under the name that Observe gives it. It writes
	// nothing. A clue that means nothing to the engine matches no sandbox.
	//
	// Trace looks in the namespaces of the names, and fails if one of them is forbidden. If names includes
	// [Everywhere], it looks in every namespace that the caller may read, and a forbidden namespace is not an
	// error.
	Trace(ctx context.Context, clue Clue, names []string) ([]Ref, error)
}

// Detector is a driver whose default engine may not be installed.
type Detector interface {
	// Detect returns nil if the engine answers. Its error wraps [ErrNotInstalled] or
	// [ErrNoSocket] if there is nothing to ask.
	Detect(ctx context.Context) error
}

var (
	// ErrNotInstalled means that the engine is not there, and so has no sandboxes.
	ErrNotInstalled = errors.New("not installed")
	// ErrNoSocket means that the engine's client is installed, but the engine's socket does not exist.
	ErrNoSocket = errors.New("installed, but its socket does not exist")
)
