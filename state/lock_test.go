package state

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
)

func TestASweepRemovesOnlyOldLocksThatNobodyHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, filepath.Join(t.TempDir(), "state.db"))
		lock := func(name string, age time.Duration) Lock {
			l, err := s.Lock(t.Context(), "e", name)
			must(t, err)
			must(t, os.Chtimes(l.file.Path(), time.Time{}, time.Now().Add(-age)))
			return l
		}
		held, young, old := lock("held", lockFileLife), lock("young", 0), lock("old", lockFileLife)
		defer held.Unlock()
		young.Unlock()
		old.Unlock()
		for i := range keptLocks {
			lock(fmt.Sprint(i), lockFileLife).Unlock()
		}
		// A process of the first release has opened the file, and is about to lock it.
		opened, err := os.Open(old.file.Path())
		must(t, err)
		defer opened.Close()

		done := make(chan error)
		go func() { done <- s.SweepLocks() }()
		synctest.Wait()
		if syscall.Flock(int(opened.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			t.Error("a removed file could be locked")
		}
		left, err := filepath.Glob(filepath.Join(s.lockDir(), "*"))
		if err != nil || len(left) != 2 || !held.hasItsName() || !young.hasItsName() {
			t.Errorf("%d files are left (%v)", len(left), err)
		}
		began := time.Now()
		lock("old", 0).Unlock()
		if time.Since(began) > 0 {
			t.Error("a lock waited for the sweep")
		}
		must(t, <-done)
	})
}

func TestALockOnARemovedFileDoesNotCount(t *testing.T) {
	lock := Lock{flock.New(filepath.Join(t.TempDir(), "lock"))}
	must(t, lock.file.Lock())
	defer lock.Unlock()
	must(t, os.Remove(lock.file.Path()))
	must(t, os.WriteFile(lock.file.Path(), nil, 0o600))
	if lock.hasItsName() {
		t.Error("the lock passes for one on the new file")
	}
}
