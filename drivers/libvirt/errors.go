package libvirt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	virt "github.com/digitalocean/go-libvirt"
)

// is reports whether the daemon answered with one of the codes.
func is(err error, codes ...virt.ErrorNumber) bool {
	answer, ok := errors.AsType[virt.Error](err)
	return ok && slices.Contains(codes, virt.ErrorNumber(answer.Code))
}

func ignore(err error, codes ...virt.ErrorNumber) error {
	if is(err, codes...) {
		return nil
	}
	return err
}

func denied(err error) bool {
	return is(err, virt.ErrAuthFailed, virt.ErrAuthCancelled, virt.ErrAuthUnavailable, virt.ErrAccessDenied, virt.ErrOperationDenied)
}

// veto returns the guard's own words, if they are why the daemon refused.
func veto(err error) (string, bool) {
	if !is(err, virt.ErrHookScriptFailed) {
		return "", false
	}
	_, words, found := strings.Cut(err.Error(), "sandhold: ")
	return strings.TrimSpace(words), found
}

func connectAdvice(err error) string {
	if denied(err) || errors.Is(err, fs.ErrPermission) {
		return "run as root, or as a member of the libvirt group"
	}
	return "check that libvirtd or virtqemud runs there"
}

// explain adds what to do about the errors that any call can meet.
func (d *driver) explain(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("libvirt at %s did not finish in time: %w", d.endpoint, err)
	case errors.Is(err, virt.ErrInterrupted), errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.EPIPE):
		return fmt.Errorf("libvirt at %s closed the connection; try again once it is up: %w", d.endpoint, err)
	case denied(err):
		return fmt.Errorf("libvirt at %s denies this user the call; check its socket and polkit rules: %w", d.endpoint, err)
	}
	return err
}
