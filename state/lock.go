package state

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockRetry = 10 * time.Millisecond

// Lock is a kernel file lock, so a killed process leaves none behind.
type Lock struct{ file *flock.Flock }

// Unlock gives the lock up. Closing its file does that even if the call reports an error.
func (l Lock) Unlock() { _ = l.file.Close() }

// Lock waits for the right to change one sandbox, against every goroutine and process
// that uses this state.
func (s *Store) Lock(ctx context.Context, endpoint, name string) (Lock, error) {
	lock, err := s.lock(ctx, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q", endpoint, name))))
	if err != nil && !errors.Is(err, ctx.Err()) {
		err = s.wrap(err)
	}
	return lock, err
}

// lock takes the named lock. Its file stays: removing it would let two holders lock two files.
func (s *Store) lock(ctx context.Context, name string) (Lock, error) {
	dir := s.path + ".locks"
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Lock{}, err
	}
	file := flock.New(filepath.Join(dir, name))
	_, err := file.TryLockContext(ctx, lockRetry)
	return Lock{file}, err
}
