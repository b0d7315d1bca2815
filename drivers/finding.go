package drivers

import (
	"context"
	"errors"
)

// Clue is what an alert knows of a sandbox in place of its full name. One field is set.
type Clue struct {
	// Name lacks its namespace. Only a back end that has namespaces is asked for one.
	Name string
	// ContainerID is the first 12 or more digits of a container's ID, in lower case.
	ContainerID string
	// Pod is a pod's name, without its namespace.
	Pod string
	// PID is a process of the caller's machine, so it fits nothing that runs on another.
	PID int
}

// Tracer is a driver that can find a sandbox by a [Clue].
type Tracer interface {
	// Trace returns each sandbox that fits, once and as Observe names it, and writes nothing.
	// A clue that means nothing to the back end fits none. It looks in the namespaces of the
	// names, and fails if one is forbidden. With [Everywhere] among them, it looks as far as
	// the caller may, and a forbidden namespace is no error.
	Trace(ctx context.Context, clue Clue, names []string) ([]Ref, error)
}

// Detector is a driver whose default target may not be there at all.
type Detector interface {
	// Detect returns nil if the back end answers. Its error wraps [ErrNotInstalled] or
	// [ErrNoSocket] if there is nothing to ask.
	Detect(ctx context.Context) error
}

var (
	// ErrNotInstalled means that the back end is not there, and so has no sandboxes.
	ErrNotInstalled = errors.New("not installed")
	// ErrNoSocket means that the back end's client is installed, but no service has a socket for it.
	ErrNoSocket = errors.New("installed, but its socket does not exist")
)
