package libvirt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"
)

const reloadWait = 10 * time.Second

// The two ways in which a guard is not in force. A reload can mend only the first.
var (
	errHookNotRun = errors.New("libvirt did not refuse a held probe domain, even after a reload; " +
		"check that --config-dir is the folder that this daemon reads, and that --executable is sandhold")
	errHookFails = errors.New("the guard does not work")
)

// activate returns once the guard is in force. A daemon that started without any qemu hook looks
// for hooks only when it is reloaded.
func (d *driver) activate(ctx context.Context) error {
	// This first check also wakes a socket-activated daemon that had exited, so that it has a PID.
	if err := d.checkInForce(ctx); !errors.Is(err, errHookNotRun) {
		return err
	}
	pid, err := daemonPID(d.endpoint.localSocket())
	if err == nil {
		err = unix.Kill(pid, unix.SIGHUP)
	}
	if err != nil {
		return fmt.Errorf("cannot reload libvirt: %w; to install the guard by hand, see sandhold guard print", err)
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := d.checkInForce(ctx)
		if errors.Is(err, errHookFails) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(reloadWait))
	return err
}

func (d *driver) checkInForce(ctx context.Context) error {
	switch result, err := d.probe(ctx); {
	case err != nil || result.Verified:
		return err
	case result.hookFailed:
		return fmt.Errorf("%w: %s", errHookFails, result.Detail)
	}
	return errHookNotRun
}

// daemonPID finds the daemon that listens on RUN/libvirt/SOCKET. The daemon keeps a lock on its PID
// file in RUN. The number in that file can be out of date, but the owner of the lock cannot.
func daemonPID(socket string) (int, error) {
	run := filepath.Dir(filepath.Dir(socket))
	for _, daemon := range []string{"virtqemud", "libvirtd"} {
		f, err := os.Open(filepath.Join(run, daemon+".pid"))
		if err != nil {
			continue
		}
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		err = errors.Join(unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock), f.Close())
		if err == nil && lock.Type != unix.F_UNLCK && lock.Pid > 0 {
			return int(lock.Pid), nil
		}
	}
	return 0, fmt.Errorf("no daemon has a PID file in %s", run)
}
