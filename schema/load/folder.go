package load

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

var (
	errOutside  = errors.New("a symbolic link leads out of its folder: move the file in, or name its real path with -f")
	errTooLarge = fmt.Errorf("the file is larger than %d MiB: split it", maxFileBytes>>20)
	errSpecial  = errors.New("not a regular file: only files and folders are read, and a pipe if -f names it")
)

// workingDir is the absolute folder that paths and positions are relative to.
type workingDir string

func (w workingDir) abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(string(w), path)
}

func (w workingDir) show(path string) string {
	if rel, ok := below(string(w), path); ok {
		return rel
	}
	return path
}

// below returns path relative to dir, if it is dir or inside it.
func below(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

// folder is a file system of the regular files below one absolute path. Unlike
// [os.Root], it follows absolute links too, as long as they end inside it.
type folder string

// resolve follows the symbolic links in an absolute path, and fails if the result is outside the folder.
func (f folder) resolve(path string) (string, error) {
	root, err := filepath.EvalSymlinks(string(f))
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	if _, ok := below(root, path); !ok {
		return "", errOutside
	}
	return path, nil
}

// Open implements [fs.FS].
func (f folder) Open(name string) (fs.File, error) {
	file, err := f.open(filepath.Join(string(f), name))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: cause(err)}
	}
	return file, nil
}

// ReadFile implements [fs.ReadFileFS]. CUE reads its sources through it.
func (f folder) ReadFile(name string) ([]byte, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := readText(file)
	if offset, fault := checkCharacters(data); fault != nil {
		err = fmt.Errorf("line %d: %w", lineAt(data, offset), fault)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

func (f folder) open(path string) (*os.File, error) {
	path, err := f.resolve(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, errSpecial
	case !info.IsDir() && info.Size() > maxFileBytes:
		return nil, errTooLarge
	}
	return os.Open(path)
}

// cause removes the path from an error, for a report that already names that path.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
