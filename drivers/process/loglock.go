package process

import (
	"context"
	"errors"
	"os"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// A sandbox has a kernel lock on its open log, which its processes inherit as
// stdout, stderr and logLockFD. The kernel frees it when the last of them closes the log,
// so it tells of processes that no listing shows.
//
// logLockFD lies above the descriptors that a shell script can name portably.
const logLockFD = 19

// lockLog opens the log and locks it. The file is the caller's to hand on and close:
// unlocking it would unlock every copy.
func lockLog(ctx context.Context, logPath string) (*os.File, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, func() (bool, error) {
		err := unix.Flock(int(log.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) { // An observer is testing it.
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

func logLocked(logPath string) (bool, error) {
	probe := flock.New(logPath, flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free, ignoreAbsent(err)
}
