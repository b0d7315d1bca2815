package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/sandhold/sandhold/internal/base/wait"
)

const (
	// lockedLimit is how long another process may keep the database locked.
	lockedLimit = 30 * time.Second
	// busyRetry is the pause between two tries. SQLite's own waiting backs off to 100 ms,
	// and so would miss the gaps that another writer leaves.
	busyRetry = 2 * time.Millisecond

	// batchRows is how many rows a long job handles in one transaction.
	batchRows = 2000
)

// errBusy means the same as SQLITE_BUSY: someone else is using the database, so try again.
var errBusy = errors.New("the database is in use")

// whenFree repeats an attempt for as long as the database is busy, up to lockedLimit. Time spent waiting for
// this store's own writes does not count towards that limit.
func (s *Store) whenFree(ctx context.Context, arrived time.Time, attempt func() error) error {
	for {
		err := attempt()
		if !errors.Is(err, errBusy) && resultCode(err) != sqlite3.SQLITE_BUSY {
			return err
		}
		s.mu.Lock()
		waited := min(time.Since(arrived), time.Since(s.lastWrite))
		s.mu.Unlock()
		if waited >= lockedLimit {
			return fmt.Errorf("another process has kept it locked for %s (%w): end that process, or pass another --state", lockedLimit, err)
		}
		if wait.For(ctx, busyRetry) != nil {
			return gaveUp(ctx)
		}
	}
}

func gaveUp(ctx context.Context) error {
	return fmt.Errorf("it is locked, and the wait for it ended: %w", context.Cause(ctx))
}

// writeBatch makes one write of a long job, and then pauses so that other writers get a turn.
func (s *Store) writeBatch(ctx context.Context, do func(*Tx) error) error {
	var began time.Time
	err := s.Write(ctx, func(tx *Tx) error {
		began = time.Now()
		return do(tx)
	})
	if err == nil {
		// If ctx ends here, this batch has still succeeded. The next batch reports the error.
		wait.AfterTurn(ctx, time.Since(began))
	}
	return err
}
