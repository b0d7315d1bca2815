package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/kubeconfig"
)

var (
	errGone = drivers.NoEffect(errors.New("its Sandbox no longer exists"))
	// errChanged is a write that lost to another, most often the controller's to the status.
	errChanged = errors.New("the object changed since it was read")
)

const seeRBAC = "ask for a role that allows this, from roles.yaml or rbac.yaml in deploy/kubernetes"

// forbiddenError has the text of its cause, and wraps [drivers.ErrForbidden] too.
type forbiddenError struct{ error }

func (e forbiddenError) Unwrap() []error { return []error{e.error, drivers.ErrForbidden} }

// explain says what a failed request means, and whether it may have changed anything.
func (d *driver) explain(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return d.explainStatus(status)
	}
	if login, ok := errors.AsType[*kubeconfig.LoginError](err); ok {
		return drivers.NoEffect(login)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return drivers.NoEffect(fmt.Errorf("cannot reach the API server at %s: %w", d.endpoint, op.Err))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the API server at %s did not answer in time: %w", d.endpoint, context.DeadlineExceeded)
	}
	return err
}

func (d *driver) explainStatus(status *apierrors.StatusError) error {
	var err error = status
	refusal, refused := guardRefusal(status)
	switch {
	case refused:
		err = errors.New("the guard refused: " + refusal)
	case apierrors.IsUnauthorized(status):
		err = fmt.Errorf("the API server at %s rejected the credentials: log in again, or check the kubeconfig (%w)", d.endpoint, status)
	case apierrors.IsForbidden(status) && strings.Contains(status.Error(), " cannot "):
		err = fmt.Errorf("%w: %s", status, seeRBAC)
	case apierrors.IsNotFound(status):
		d.version.Store(nil) // The CRD was removed or upgraded, so the next call asks again.
		err = fmt.Errorf("the API server at %s: %w", d.endpoint, status)
	}
	if apierrors.IsForbidden(status) && (!refused || lacksVerb(refusal)) {
		err = forbiddenError{err}
	}
	if status.Status().Code < http.StatusInternalServerError {
		return drivers.NoEffect(err)
	}
	return err
}

// guardRefusal returns the guard's own words, if err is its refusal.
func guardRefusal(err error) (string, bool) {
	if !apierrors.IsForbidden(err) {
		return "", false
	}
	_, refusal, ok := strings.Cut(err.Error(), "denied request: sandhold: ")
	return refusal, ok
}
