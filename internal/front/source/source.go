// Package source is a running sandhold's one copy of the files, shared by the watcher and
// the API. It reads them only if they may have changed, and signals when they do.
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
	// settling exceeds the step of any file system's clock. A file that is younger could
	// change again and keep its time.
	settling = 3 * time.Second
	// maxEntries is where looking at every file stops being cheap.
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

// Load returns what Read would. Callers that arrive together share one reading.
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
	// An error is not kept, since it may be none of the files' doing.
	if f.desired.Err != nil || !f.stamps.equal(before) {
		f.desired = f.Read(ctx)
	}
	return f.desired
}

// stamps are by path. Nil stamps vouch for nothing.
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

// add stamps the path and all below it, through links, and reports whether it can vouch for them.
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
