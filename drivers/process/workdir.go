package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// folderID distinguishes a folder from a later folder at the same path, which may get the same inode. It is
// zero if the file system keeps no creation times.
type folderID struct {
	Inode uint64 `json:"inode"`
	Birth int64  `json:"birth"`
}

// provideWorkdir creates the workdir if it is missing. It makes the folder under another name, records it,
// and then renames it. So a crash cannot leave a workdir that sandhold made but takes for the user's.
func (s store) provideWorkdir(def definition) error {
	if resolved, err := realPath(def.Workdir); err != nil {
		return err
	} else if resolved != def.Workdir {
		return fmt.Errorf("its workdir %s now leads through a symbolic link to %s: restore the folder, or declare the new path as its workdir", def.Workdir, resolved)
	}
	info, err := os.Stat(def.Workdir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("its workdir %s is not a folder", def.Workdir)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	draft := filepath.Join(filepath.Dir(def.Workdir), ".sandhold-"+digest(def.Workdir))
	if err := os.MkdirAll(draft, 0o777); err != nil {
		return fmt.Errorf("creating its workdir %s: %w", def.Workdir, err)
	}
	if def.Made, err = identifyFolder(draft); err != nil {
		return err
	}
	if err := s.save(def); err != nil {
		return err
	}
	return os.Rename(draft, def.Workdir)
}

// removeWorkdir removes the workdir only if it is the very folder that sandhold made, and contains neither
// the root nor another sandbox's workdir.
func (s store) removeWorkdir(ctx context.Context, def definition) error {
	unlock, err := s.lockFolders(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if id, err := identifyFolder(def.Workdir); err != nil || id != def.Made || id == (folderID{}) {
		return ignoreAbsent(err)
	}
	defs, err := s.all()
	if err != nil {
		return err
	}
	nested := func(other definition) bool { return other.Workdir != def.Workdir && within(def.Workdir, other.Workdir) }
	if within(def.Workdir, s.root) || slices.ContainsFunc(defs, nested) {
		return nil
	}

	removed := make(chan error, 1)
	go func() { removed <- os.RemoveAll(def.Workdir) }()
	select {
	case err := <-removed:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%s is only partly removed; delete it again: %w", def.Workdir, ctx.Err())
	}
}
