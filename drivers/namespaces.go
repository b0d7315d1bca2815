package drivers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/schema"
)

// On an engine with namespaces, these two special names make Observe and Watch cover more namespaces.
const (
	// Everywhere stands for the sandboxes of every namespace.
	Everywhere = schema.AllNamespaces + "/"
	// WhereverHeld adds each namespace in which a marker has a hold that is not Closed. It covers only the
	// namespaces that the caller may read, and a forbidden namespace is not an error.
	WhereverHeld = "+/"
)

// DeniedError means that the caller may not list some of the namespaces that it asked for. Observe returns it
// together with a snapshot of the other namespaces. It wraps [ErrNoEffect].
type DeniedError struct {
	// Namespaces maps each denied namespace to the cause. The key [schema.AllNamespaces] means that the
	// caller may not even list the namespaces.
	Namespaces map[string]error
}

func (e *DeniedError) Error() string {
	names := slices.Sorted(maps.Keys(e.Namespaces))
	if len(names) == 1 {
		return e.Namespaces[names[0]].Error()
	}
	return fmt.Sprintf("%v (and %d more namespaces)", e.Namespaces[names[0]], len(names)-1)
}

func (e *DeniedError) Unwrap() []error { return []error{ErrForbidden, ErrNoEffect} }

// NamespaceLabeler is a driver whose namespaces have labels.
type NamespaceLabeler interface {
	// NamespaceLabels returns the labels of the given namespaces that exist, and may return more. If some are
	// forbidden, it returns a [*DeniedError] together with the labels of the others.
	NamespaceLabels(ctx context.Context, namespaces []string) (map[string]map[string]string, error)
}
