package source

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// tree is a folder with a file and a link, and a source of it that counts its readings.
type tree struct {
	Files
	t     *testing.T
	reads int
	err   error
}

// newTree works in the test's own folder.
func newTree(t *testing.T) *tree {
	t.Chdir(t.TempDir())
	rig.Must(t, errors.Join(os.Mkdir("root", 0o700), write("root/a", "one"), write("outside", "one"), os.Symlink("../outside", "root/link")))
	c := &tree{t: t}
	c.Read = func(context.Context) schema.Desired { c.reads++; return schema.Desired{Err: c.err} }
	c.Roots = func() []string { return []string{"root", "absent"} }
	return c
}

func write(path, content string) error { return os.WriteFile(path, []byte(content), 0o600) }

// age gives everything one old time, so that only other signs tell of a change.
func age() error {
	old := time.Unix(1e9, 0)
	return filepath.WalkDir(".", func(path string, _ os.DirEntry, err error) error { return errors.Join(err, os.Chtimes(path, old, old)) })
}

func (c *tree) wantReads(want int) {
	c.t.Helper()
	c.Load(c.t.Context())
	if c.Load(c.t.Context()); c.reads != want {
		c.t.Fatalf("read %d times, want %d", c.reads, want)
	}
}

func TestFilesAreReadOnceForEachChange(t *testing.T) {
	for name, change := range map[string]func() error{
		"edited": func() error {
			return errors.Join(write("root/a", "two"), age(), os.Chtimes("root/a", time.Time{}, time.Unix(1e9, 1e6)))
		},
		"grown":    func() error { return errors.Join(write("root/a", "three"), age()) },
		"replaced": func() error { return errors.Join(write("new", "two"), os.Rename("new", "root/a"), age()) },
		"added":    func() error { return errors.Join(write("root/b", ""), age()) },
		"removed":  func() error { return errors.Join(os.Remove("root/a"), age()) },
		"linked":   func() error { return errors.Join(write("outside", "three"), age()) },
		"new root": func() error { return errors.Join(write("absent", ""), age()) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newTree(t)
			rig.Must(t, age())
			c.wantReads(1)
			rig.Must(t, change())
			c.wantReads(2)
		})
	}
}

func TestWhatCannotBeVouchedForIsReadEachTime(t *testing.T) {
	for name, spoil := range map[string]func(*tree) error{
		"a young file": func(*tree) error { return os.Chtimes("root/a", time.Time{}, time.Now().Add(time.Hour)) },
		"an error":     func(c *tree) error { c.err = errors.New("timed out"); return nil },
		"a loop":       func(*tree) error { return errors.Join(os.Symlink(".", "root/loop"), age()) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newTree(t)
			rig.Must(t, errors.Join(age(), spoil(c)))
			c.wantReads(2)
		})
	}
}

func TestAChangeThatLeavesItsStampIsReadOnceItIsSignalled(t *testing.T) {
	c := newTree(t)
	dir, err := filepath.Abs("root")
	rig.Must(t, errors.Join(err, age()))
	c.Roots = func() []string { return []string{dir} }
	changed, err := c.Watch(t.Context())
	rig.Must(t, err)
	c.wantReads(1)
	rig.Must(t, errors.Join(write("root/a", "two"), age()))
	select {
	case <-changed:
	case <-time.After(time.Minute):
		t.Fatal("the change gave no signal")
	}
	c.wantReads(2)
}
