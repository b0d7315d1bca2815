package moby

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"syscall"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers"
)

// explain turns the failure of one request into a message for people. It marks the error with
// [drivers.NoEffect] if the request cannot have changed anything.
func (d *Driver) explain(err error) error {
	if err == nil {
		return nil
	}
	engine := d.product.Name + " at " + d.endpoint.String()
	if dial, ok := errors.AsType[*dialError](err); ok {
		hint := d.product.StartHint
		if errors.Is(dial.cause, fs.ErrPermission) {
			hint = "run as a user who may open that socket"
		}
		cause := dial.cause
		if errno, ok := errors.AsType[syscall.Errno](cause); ok && d.endpoint.Tunnel == nil {
			cause = errno // The rest of the error repeats the address.
		}
		return drivers.NoEffect(fmt.Errorf("cannot reach %s: %w; %s", engine, cause, hint))
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer in time: %w", engine, context.DeadlineExceeded)
	case errors.Is(err, context.Canceled):
		return context.Canceled
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the connection to %s failed: %w", engine, request.Err)
	}
	if client.IsErrConnectionFailed(err) {
		return fmt.Errorf("the connection to %s failed: %w", engine, err)
	}
	answer := &answerError{d.product.Name, err}
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) || errdefs.IsInvalidArgument(err) ||
		errdefs.IsPermissionDenied(err) || errdefs.IsUnauthorized(err) {
		return drivers.NoEffect(answer)
	}
	return answer
}

// answerError is an error in the engine's own words.
type answerError struct {
	product string
	err     error
}

func (e *answerError) Unwrap() error { return e.err }

func (e *answerError) Error() string {
	return e.product + ": " + strings.TrimPrefix(e.err.Error(), "Error response from daemon: ")
}

// answered reports whether the error is the engine's answer, and not a failure to reach it.
func answered(err error) bool {
	_, ok := errors.AsType[*answerError](err)
	return ok
}

// NoSuch reports whether the engine said that it has no such container, volume or
// image. The status alone does not: a proxy or an unknown route answers 404 too.
func NoSuch(kind string, err error) bool {
	return errdefs.IsNotFound(err) && strings.Contains(strings.ToLower(err.Error()), "no such "+kind)
}

// Unreachable reports whether nothing listened at the endpoint.
func Unreachable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// partial removes the [drivers.NoEffect] mark from an error if an earlier request changed something.
func partial(changed bool, err error) error {
	if changed && errors.Is(err, drivers.ErrNoEffect) {
		return errors.New(err.Error())
	}
	return err
}
