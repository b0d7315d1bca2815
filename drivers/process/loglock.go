package process

import (
	"context"
	"errors"
	"os"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// sandhold takes a kernel lock on a sandbox's open log, and the sandbox's processes inherit the log as
// stdout, stderr and logLockFD. The kernel frees the lock when the last of them closes the log. So the lock
// reveals processes that no listing shows.
//
// logLockFD lies above the descriptors that a shell script can name portably.
const logLockFD = 19

// lockLog opens the log and locks it. The caller passes the file on and closes it, but must not unlock it,
// because that would unlock every inherited copy too.
func lockLog(ctx context.Context, logPath string) (*os.File, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, func() (bool, error) {
		err := unix.Flock(int(log.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) { // Another sandhold is testing the lock.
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
