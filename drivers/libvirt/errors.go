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

	"github.com/sandhold/sandhold/drivers/internal/tunnel"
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

// veto returns the guard's message, if the daemon refused a call because the guard did.
func veto(err error) (string, bool) {
	if !is(err, virt.ErrHookScriptFailed) {
		return "", false
	}
	_, words, found := strings.Cut(err.Error(), "sandhold: ")
	return strings.TrimSpace(words), found
}

// hungUp reports whether the error is one of the library's ways to say that the connection has ended.
func hungUp(err error) bool {
	return errors.Is(err, virt.ErrInterrupted) || errors.Is(err, syscall.EINVAL) ||
		errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

// explainConnect adds what to do about a failure to connect.
func (d *driver) explainConnect(err error) error {
	const checkDaemon = "check that libvirtd or virtqemud runs there"
	_, loginFailed := errors.AsType[*tunnel.LoginError](err)
	switch {
	case loginFailed: // The error has its own advice.
	case d.endpoint.transport == "ssh" && hungUp(err):
		err = fmt.Errorf("ssh logged in, but could not open %s; %s, that the user may open this socket, and that sshd allows forwarding",
			d.endpoint.sshSocket(), checkDaemon)
	case denied(err) || errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w; run as root, or as a member of the libvirt group", err)
	default:
		err = fmt.Errorf("%w; %s", err, checkDaemon)
	}
	return fmt.Errorf("cannot connect to libvirt at %s: %w", d.endpoint, err)
}

// explain adds what to do about the errors that any call can meet.
func (d *driver) explain(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("libvirt at %s did not finish in time: %w", d.endpoint, err)
	case hungUp(err):
		return fmt.Errorf("libvirt at %s closed the connection; try again once it is up: %w", d.endpoint, err)
	case denied(err):
		return fmt.Errorf("libvirt at %s does not allow this user to do that; check the socket's permissions and the polkit rules: %w", d.endpoint, err)
	}
	return err
}
