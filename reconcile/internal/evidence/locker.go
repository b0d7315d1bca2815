// Package evidence saves what a hold's stop would destroy, and later bundles that with what
// survived the stop. Nothing in this package can keep a sandbox from being stopped (promise 8).
package evidence

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/report"
)

// Limits on concurrent work. They keep one endpoint within the usual limit on open files, even with
// the locks and connections of the stops themselves.
const (
	readsAtOnce   = 32
	followsAtOnce = 128
	writesAtOnce  = 8
	bundlesAtOnce = 4
)

const (
	indexFile = "capture.json"
	// unindexedLife is how long a folder without an index is taken for a capture under way.
	unindexedLife = time.Minute
)

// Locker is the folder of captures, which any number of processes may share:
//
//	DIGEST/capture.json  the index of one hold's capture of one sandbox
//	DIGEST/FILE          an exhibit
//	usage                one byte for each unit that the captures take up
//
// It is safe for concurrent use.
type Locker struct {
	// dir is empty if nothing is to be saved.
	dir   string
	store journal.Store
	limit int64

	writes, bundles *semaphore.Weighted
	// endpoints has separate slots for each endpoint, so that one that hangs does not cost the
	// others their evidence.
	endpoints sync.Map

	sweeping sync.Mutex
	// fullSince is when a sweep last failed to make room.
	fullSince time.Time
}

// NewLocker touches nothing. With an empty dir it saves nothing, and still makes bundles.
func NewLocker(dir string, store journal.Store) *Locker {
	return &Locker{
		dir: dir, store: store, limit: lockerBytes,
		writes: semaphore.NewWeighted(writesAtOnce), bundles: semaphore.NewWeighted(bundlesAtOnce),
	}
}

type slots struct{ reads, follows *semaphore.Weighted }

func (l *Locker) slotsOf(endpoint string) slots {
	own, _ := l.endpoints.LoadOrStore(endpoint, slots{semaphore.NewWeighted(readsAtOnce), semaphore.NewWeighted(followsAtOnce)})
	return own.(slots)
}

// key identifies a hold on one sandbox, as the state does.
type key struct {
	Endpoint string `json:"endpoint"`
	Name     string `json:"name"`
	HoldID   string `json:"holdId"`
}

// folder returns the path of a capture's folder. Its name is a digest, so no sandbox's name ends up in a path.
func (l *Locker) folder(k key) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", k.Endpoint, k.Name, k.HoldID))
	return filepath.Join(l.dir, hex.EncodeToString(digest[:10]))
}

// index says what one capture has.
type index struct {
	Format int `json:"format"`
	key
	NativeID string    `json:"nativeId"`
	Time     time.Time `json:"time"`
	Lost     string    `json:"lost,omitempty"`
	// Declined is set if the hold asked that nothing be saved.
	Declined bool   `json:"declined,omitempty"`
	Items    []item `json:"items"`
}

func readIndex(folder string) (found index, err error) {
	encoded, err := os.ReadFile(filepath.Join(folder, indexFile))
	if err == nil {
		err = json.Unmarshal(encoded, &found)
	}
	return found, err
}

func indexed(folder string) bool {
	_, err := readIndex(folder)
	return err == nil
}

// write stores the index. It does not sync, because the stop's own writes would have to wait behind the sync.
func (x index) write(folder string) error {
	encoded, err := json.MarshalIndent(x, "", "  ")
	if err != nil {
		return err
	}
	path := filepath.Join(folder, indexFile)
	if err := os.WriteFile(path+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// taken reports whether the folder has a capture to keep, or one that is under way.
func taken(folder string) bool {
	info, err := os.Stat(folder)
	if err != nil {
		return false
	}
	found, err := readIndex(folder)
	if err != nil {
		return time.Since(info.ModTime()) < unindexedLife
	}
	return found.Format > 1 || found.Declined || slices.ContainsFunc(found.Items, func(it item) bool { return it.Missing == "" })
}

// keeps reports the same as taken. If the folder is taken, it also describes that capture in evidence.
func keeps(folder string, evidence *report.Evidence) bool {
	if !taken(folder) {
		return false
	}
	if found, _ := readIndex(folder); found.Declined {
		evidence.Lost = found.Lost
	} else {
		evidence.Earlier, evidence.Folder = true, folder
	}
	return true
}

var errTaken = errors.New("the hold has a capture already")

// claim creates the folder. It replaces an existing folder in which nothing was saved.
func (l *Locker) claim(folder string) error {
	if err := l.makeRoom(); err != nil {
		return err
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	err := os.Mkdir(folder, 0o700)
	switch {
	case !errors.Is(err, fs.ErrExist):
		return err
	case taken(folder):
		return errTaken
	}
	return errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700))
}
