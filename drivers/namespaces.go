package drivers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/schema"
)

// Two names widen what Observe and Watch cover on a back end with namespaces.
const (
	// Everywhere stands for the sandboxes of every namespace.
	Everywhere = schema.AllNamespaces + "/"
	// WhereverHeld adds each namespace in which a marker has a hold that is not Closed, as
	// far as the caller may look. Not being allowed to look further is no error.
	WhereverHeld = "+/"
)

// DeniedError is what Observe returns, together with a snapshot of all the rest, when the
// caller may not list some of the namespaces that it asked for. It wraps [ErrNoEffect].
type DeniedError struct {
	// Namespaces has the cause for each. The key [schema.AllNamespaces] means that the
	// caller may not even learn which namespaces there are.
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
	// NamespaceLabels returns the labels of at least the given namespaces, if they exist.
	// With a [*DeniedError] it returns those of the others.
	NamespaceLabels(ctx context.Context, namespaces []string) (map[string]map[string]string, error)
}
