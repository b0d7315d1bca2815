package state

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sandhold/sandhold/internal/base/wait"
)

const (
	lockRetry = 10 * time.Millisecond
	// migrationLock is taken to create or migrate the database. Its file is never removed.
	migrationLock = "migration"

	// A sweep leaves up to keptLocks files alone, and any that is younger than lockFileLife.
	// It removes at most sweptLocks, since it has them all open at once.
	keptLocks    = 256
	lockFileLife = 24 * time.Hour
	sweptLocks   = 1000
	// sweepGuard is how long a sweep keeps a file locked after removing it.
	sweepGuard = time.Second
)

// Lock is a kernel file lock, so a killed process leaves none behind.
type Lock struct{ file *flock.Flock }

// Unlock gives the lock up. Closing its file does that even if the call reports an error.
func (l Lock) Unlock() {
	if l.file != nil {
		_ = l.file.Close()
	}
}

// Lock waits for the exclusive right to change one sandbox. It excludes every goroutine and process that uses
// this state.
func (s *Store) Lock(ctx context.Context, endpoint, name string) (Lock, error) {
	file := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", endpoint, name)))
	for ctx.Err() == nil {
		lock, err := s.tryLock(file)
		if !errors.Is(err, errBusy) {
			return lock, s.wrap(err)
		}
		_ = wait.For(ctx, lockRetry) // The loop looks at ctx.
	}
	return Lock{}, ctx.Err()
}

func (s *Store) lockDir() string { return s.path + ".locks" }

// tryLock takes the named lock, or fails with errBusy.
func (s *Store) tryLock(name string) (Lock, error) {
	if err := os.MkdirAll(s.lockDir(), 0o700); err != nil {
		return Lock{}, err
	}
	lock := Lock{flock.New(filepath.Join(s.lockDir(), name))}
	locked, err := lock.file.TryLock()
	if err != nil {
		return Lock{}, err
	}
	if !locked || !lock.hasItsName() {
		lock.Unlock()
		return Lock{}, errBusy
	}
	return lock, nil
}

// hasItsName reports whether the locked file is still the one at its path. It is false if a sweep removed the
// file before it was locked, and such a lock keeps nobody out.
func (l Lock) hasItsName() bool {
	locked, lockedErr := l.file.Stat()
	named, namedErr := os.Stat(l.file.Path())
	return lockedErr == nil && namedErr == nil && os.SameFile(locked, named)
}

// SweepLocks removes old lock files that nobody holds, once there are many. If it removes any, it takes a
// second, but it keeps nobody waiting.
//
// Earlier versions of sandhold do not check that a file still has its name after they lock it. So SweepLocks
// keeps a removed file locked for that second. A process that had just opened the file then fails to lock it,
// and opens the path again.
func (s *Store) SweepLocks() error {
	swept, err := s.removeOldLocks()
	if len(swept) > 0 {
		time.Sleep(sweepGuard)
	}
	for _, lock := range swept {
		lock.Unlock()
	}
	return s.wrap(err)
}

// removeOldLocks returns the locks on the files that it has removed.
func (s *Store) removeOldLocks() (swept []Lock, err error) {
	entries, err := os.ReadDir(s.lockDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || len(entries) <= keptLocks {
		return nil, err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.Name() == migrationLock || time.Since(info.ModTime()) < lockFileLife {
			continue
		}
		lock, err := s.tryLock(entry.Name())
		if errors.Is(err, errBusy) {
			continue
		}
		if err != nil {
			return swept, err
		}
		swept = append(swept, lock)
		if err := os.Remove(lock.file.Path()); err != nil || len(swept) == sweptLocks {
			return swept, err
		}
	}
	return swept, nil
}
