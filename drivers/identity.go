package drivers

import "context"

// Identifier is a driver whose back end has a name of its own for the caller.
type Identifier interface {
	// Caller returns that name, such as "system:serviceaccount:ci:deployer".
	Caller(ctx context.Context) (string, error)
}
