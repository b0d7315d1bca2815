package drivers

import "context"

// Identifier is a driver whose engine has a name of its own for the caller.
type Identifier interface {
	// Caller returns that name, such as "system:serviceaccount:ci:deployer", or "" if the engine will not say.
	Caller(ctx context.Context) (string, error)
}
