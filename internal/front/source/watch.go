package source

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// quiet is how long the files must stay unchanged before Watch signals, so that a checkout of many files is
// read as a whole. If the files keep changing, Watch signals once every patience.
const (
	quiet    = 200 * time.Millisecond
	patience = 5 * time.Second
)

// Watch signals when the files may have changed, until ctx ends.
//
// It watches the folders that hold the roots and not the files, since editors, git and
// Kubernetes all replace a file in place of writing to it.
func (f *Files) Watch(ctx context.Context) (<-chan struct{}, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	changed := make(chan struct{}, 1)
	paths := cover(events, f.Roots())
	go func() {
		defer events.Close()
		var settled, overdue <-chan time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case event := <-events.Events:
				if event.Op == fsnotify.Chmod || !concerns(paths, event.Name) {
					continue
				}
				if settled = time.After(quiet); overdue == nil {
					overdue = time.After(patience)
				}
				continue
			case <-events.Errors: //nolint:errcheck // Whatever the cause, events were lost, so it counts as a change.
			case <-settled:
			case <-overdue:
			}
			settled, overdue, paths = nil, nil, cover(events, f.Roots())
			f.mu.Lock()
			f.stamps = nil // Force a read: a copy that preserves times can change a file without changing its stamp.
			f.mu.Unlock()
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}()
	return changed, nil
}

// cover watches the roots and the targets of their links, with all the folders above and below them. It
// returns the roots and those targets. If a folder cannot be watched, the next resync finds its changes.
func cover(events *fsnotify.Watcher, roots []string) []string {
	paths := slices.Clone(roots)
	for _, root := range roots {
		if target, err := filepath.EvalSymlinks(root); err == nil {
			paths = append(paths, target)
		}
	}
	// Remove the old watches first. A watch stays on the folder that a link used to lead to.
	for _, dir := range events.WatchList() {
		_ = events.Remove(dir)
	}
	for _, path := range paths {
		for dir := path; dir != filepath.Dir(dir); {
			dir = filepath.Dir(dir)
			_ = events.Add(dir)
		}
		_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || !entry.IsDir():
			case dir != path && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			default:
				_ = events.Add(dir)
			}
			return nil
		})
	}
	return paths
}

// concerns reports whether a change to name can affect the paths. That is so if name is one of them, or is
// above or below one. It is also so for "..data", the link that Kubernetes replaces to update a ConfigMap.
func concerns(paths []string, name string) bool {
	below := func(inner, outer string) bool { return strings.HasPrefix(inner+"/", outer+"/") }
	return filepath.Base(name) == "..data" || slices.ContainsFunc(paths, func(path string) bool { return below(name, path) || below(path, name) })
}
