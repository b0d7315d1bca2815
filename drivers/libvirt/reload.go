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

// reload makes the daemon look for hooks, and waits until the guard is in force.
func (d *driver) reload(ctx context.Context) error {
	if status, err := d.VerifyGuard(ctx); err != nil || status.Verified {
		return err // The call also wakes a socket-activated daemon that had exited.
	}
	pid, err := daemonPID(d.endpoint.localSocket())
	if err == nil {
		err = unix.Kill(pid, unix.SIGHUP)
	}
	if err != nil {
		return fmt.Errorf("cannot reload libvirt; run systemctl reload libvirtd, or virtqemud: %w", err)
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		status, err := d.VerifyGuard(ctx)
		if err == nil && !status.Verified {
			err = fmt.Errorf("the guard is not in force after a reload; check that libvirt reads this folder and may run sandhold: %s", status.Detail)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(reloadWait))
	return err
}

// daemonPID finds the daemon behind RUN/libvirt/SOCKET by the lock that it keeps on its PID
// file in RUN. Unlike the number in that file, the lock cannot be out of date.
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
