package drivers

import "errors"

var (
	// ErrNoEffect is wrapped by an error if the engine is known to be unchanged, because it refused the
	// request or the request was never sent. See [NoEffect].
	ErrNoEffect = errors.New("nothing was changed")

	// ErrStale means that a conditional call did nothing, because the sandbox or its marker had changed. It
	// wraps [ErrNoEffect].
	ErrStale = NoEffect(errors.New("the sandbox or its marker changed since it was read"))

	// ErrForbidden is wrapped by errors which mean that the caller lacks a right on the engine.
	ErrForbidden = errors.New("forbidden")

	// ErrInvalidName is wrapped by errors which mean that no sandbox can have such a name.
	ErrInvalidName = NoEffect(errors.New("invalid name"))
)

// NoEffect returns err, with the same text, marked as having changed nothing.
func NoEffect(err error) error {
	if err == nil {
		return nil
	}
	return noEffectError{err}
}

type noEffectError struct{ error }

func (e noEffectError) Unwrap() []error { return []error{e.error, ErrNoEffect} }
