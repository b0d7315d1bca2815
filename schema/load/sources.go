package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/schema"
)

const stdinName = "<stdin>"

var (
	defaultPaths = []string{"sandboxes.yaml", "sandboxes.yml", "sandboxes.json", "sandboxes.cue", "sandboxes"}
	extensions   = []string{".yaml", ".yml", ".json", ".cue"}
)

// source is one file to read.
type source struct {
	path   string // absolute and as it was found, or stdinName
	in     folder // the folder that reading must stay inside; empty for a stream
	named  bool   // the user named this file, not a folder that contains it
	linked bool   // path is a symbolic link
}

func (s source) read(ctx context.Context, stdin io.Reader) ([]byte, error) {
	return await(ctx, func() ([]byte, error) {
		if s.path == stdinName {
			if stdin == nil {
				return nil, errors.New("there is no standard input here: name a file")
			}
			return readText(stdin)
		}
		open := s.in.open
		if s.in == "" {
			open = os.Open
		}
		file, err := open(s.path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readText(file)
	})
}

// await returns what work returns, or abandons it when the context ends.
func await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, zero T
	if ctx.Err() != nil {
		return zero, context.Cause(ctx)
	}
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
}

// finder lists the files that the given paths stand for. It lists each file once, even if several paths lead
// to it.
type finder struct {
	*report
	dir     workingDir
	seen    map[string]bool
	sources []source
}

// findSources reports false if there are no paths and no default one exists.
func findSources(dir workingDir, paths []string, r *report) ([]source, bool) {
	if len(paths) == 0 {
		paths = slices.DeleteFunc(slices.Clone(defaultPaths), func(path string) bool {
			_, err := os.Lstat(dir.abs(path))
			return errors.Is(err, fs.ErrNotExist)
		})
	}
	f := finder{report: r, dir: dir, seen: map[string]bool{}}
	for _, path := range paths {
		switch path {
		case "":
			f.unreadable(schema.Position{}, "a path is empty: name a file or a folder")
		case "-":
			if f.first(stdinName) {
				f.sources = append(f.sources, source{path: stdinName})
			}
		default:
			f.check(dir.abs(path), f.named(dir.abs(path)))
		}
	}
	return f.sources, len(paths) > 0
}

func (f *finder) named(path string) error {
	if path == "/dev/stdin" || filepath.Dir(path) == "/dev/fd" { // as in -f <(command)
		f.sources = append(f.sources, source{path: path})
		return nil
	}
	// A commit can replace the very path that a pipeline names with a symbolic link, so check that path too.
	if _, ok := below(string(f.dir), path); ok {
		if _, err := folder(f.dir).resolve(path); err != nil {
			return err
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return f.visit(source{path: path, in: folder(path)})
	}
	_, err = os.Readlink(path)
	return f.visit(source{path: path, in: folder(filepath.Dir(path)), named: true, linked: err == nil})
}

func (f *finder) visit(src source) error {
	resolved, err := src.in.resolve(src.path)
	if err != nil {
		return err
	}
	info, err := os.Stat(resolved)
	switch ext := filepath.Ext(src.path); {
	case err != nil:
		return err
	case !f.first(resolved):
		return nil
	case info.IsDir():
		return f.walk(src)
	case ext != strings.ToLower(ext) && slices.Contains(extensions, strings.ToLower(ext)):
		return fmt.Errorf("rename it to end in %s, in lower case", strings.ToLower(ext))
	case !src.named && !slices.Contains(extensions, ext):
		f.errorf(schema.Position{File: f.dir.show(src.path)},
			"only .yaml, .yml, .json and .cue files belong in this folder: move it out, or start its name with a dot")
	default:
		f.sources = append(f.sources, src)
	}
	return nil
}

func (f *finder) walk(dir source) error {
	entries, err := os.ReadDir(dir.path)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && name != "cue.mod" {
			path := filepath.Join(dir.path, name)
			f.check(path, f.visit(source{path: path, in: dir.in}))
		}
	}
	return err
}

func (f *finder) first(path string) bool {
	seen := f.seen[path]
	f.seen[path] = true
	return !seen
}

func (f *finder) check(path string, err error) {
	if err != nil {
		f.unreadable(schema.Position{File: f.dir.show(path)}, "%s", cause(err))
	}
}

// findModule returns the root of the CUE module that contains dir. The search stops at the top of a git
// checkout, so that a module above the checkout is never used.
func findModule(dir string) (string, bool) {
	for {
		if _, err := os.Lstat(filepath.Join(dir, "cue.mod")); err == nil {
			return dir, true
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
}
