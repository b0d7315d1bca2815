// Package source keeps one copy of the files, which the watcher and the API share. It reads the files again
// only if they may have changed, and it signals when they change.
package source

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sandhold/sandhold/schema"
)

const (
	// settling is longer than one tick of any file system's clock. A file that changed more recently than this
	// could change again without getting a new modification time.
	settling = 3 * time.Second
	// maxEntries is how many files are checked for changes. If there are more, Load always reads them again.
	maxEntries = 20_000
)

// Files is safe for concurrent use.
type Files struct {
	// Read reads the files, and Roots names every file and folder that they depend on, by
	// absolute paths that need not exist.
	Read  func(context.Context) schema.Desired
	Roots func() []string

	mu      sync.Mutex
	began   time.Time
	stamps  stamps
	desired schema.Desired
}

// Load returns what Read would return. Callers that arrive together share one call of Read.
func (f *Files) Load(ctx context.Context) schema.Desired {
	arrived := time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.began.After(arrived) {
		return f.desired
	}
	before := f.stamps
	f.began = time.Now()
	f.stamps = stamp(f.Roots(), f.began)
	// After an error, always read again. Its cause may be outside the files, such as a timeout.
	if f.desired.Err != nil || !f.stamps.equal(before) {
		f.desired = f.Read(ctx)
	}
	return f.desired
}

// stamps has the size, mode and time of each path. Nil means that changes cannot be detected, so it equals
// nothing.
type stamps map[string]fs.FileInfo

func (s stamps) equal(other stamps) bool {
	return s != nil && other != nil && maps.EqualFunc(s, other, func(a, b fs.FileInfo) bool {
		return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
	})
}

func stamp(roots []string, now time.Time) stamps {
	all := stamps{}
	for _, root := range roots {
		if _, err := os.Lstat(root); !os.IsNotExist(err) && !all.add(root, now) {
			return nil
		}
	}
	return all
}

// add records the path and everything below it, following links. It reports false if a later change to them
// could go unnoticed.
func (s stamps) add(path string, now time.Time) bool {
	info, err := os.Stat(path)
	if err != nil || now.Sub(info.ModTime()) < settling || len(s) >= maxEntries {
		return false
	}
	if s[path] = info; !info.IsDir() {
		return true
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Name() != ".git" && !s.add(filepath.Join(path, entry.Name()), now) {
			return false
		}
	}
	return err == nil
}
