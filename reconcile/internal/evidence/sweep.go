package evidence

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const (
	// lockerBytes bounds all captures together.
	lockerBytes = 1 << 30
	// unitBytes is what a capture's size is rounded up to, which also bounds their number.
	unitBytes = 64 << 10
	// The size of usageFile says how many units the captures take up, so a hold need not measure every capture.
	usageFile = "usage"
	// sweepRest is how long to wait before sweeping again, after a sweep that could not make room.
	sweepRest = 10 * time.Second
)

// unitsOf returns a capture's size in units.
func unitsOf(folder string) int64 {
	var size int64
	files, _ := os.ReadDir(folder) // A folder that has been removed counts as empty.
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += info.Size()
		}
	}
	return (size + unitBytes - 1) / unitBytes
}

// count adds a finished capture to the usage. It ignores a failure: the disk is then full, which
// limits the captures too.
func (l *Locker) count(folder string) {
	_, _ = appendTo(filepath.Join(l.dir, usageFile), make([]byte, unitsOf(folder)))
}

func (l *Locker) full() bool {
	usage, err := os.Stat(filepath.Join(l.dir, usageFile))
	return err == nil && usage.Size()*unitBytes >= l.limit
}

// makeRoom fails if the locker is full of captures that may not be removed.
func (l *Locker) makeRoom() error {
	l.sweeping.Lock()
	defer l.sweeping.Unlock()
	if !l.full() {
		return nil
	}
	if time.Since(l.fullSince) > sweepRest {
		if err := l.sweep(); err != nil || !l.full() {
			return err
		}
		l.fullSince = time.Now()
	}
	return fmt.Errorf("%s has reached its limit of %d MiB with the captures of open holds; close some, or move their captures away", l.dir, l.limit>>20)
}

// sweep counts the usage afresh, and removes the oldest captures of Closed holds until an
// eighth of the locker is free. It leaves alone whatever has no index.
func (l *Locker) sweep() error {
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	var captures []index
	var used int64
	for _, entry := range entries {
		folder := filepath.Join(l.dir, entry.Name())
		if found, err := readIndex(folder); err == nil && l.folder(found.key) == folder {
			found.Items = nil
			captures = append(captures, found)
			used += unitsOf(folder)
		}
	}
	slices.SortFunc(captures, func(a, b index) int { return a.Time.Compare(b.Time) })
	for _, capture := range captures {
		if used*unitBytes <= l.limit-l.limit/8 {
			break
		}
		folder := l.folder(capture.key)
		if units := unitsOf(folder); l.closed(capture.key) && os.RemoveAll(folder) == nil {
			used -= units
		}
	}
	return os.Truncate(filepath.Join(l.dir, usageFile), used)
}

// closed reports whether the state knows the hold to be Closed.
func (l *Locker) closed(k key) bool {
	holds, err := journal.Read(context.Background(), l.store, func(tx *state.Tx) ([]state.Hold, error) {
		return tx.HoldsOf(k.Endpoint, k.Name, "", "")
	})
	return err == nil && slices.ContainsFunc(holds, func(h state.Hold) bool {
		return h.Name == k.Name && h.ID == k.HoldID && h.State == schema.Closed
	})
}
