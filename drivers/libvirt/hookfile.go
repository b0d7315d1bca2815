package libvirt

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/sandhold/sandhold/drivers"
)

const hookMode = 0o755

// scratchDir is where drafts and backups of a hook go. libvirt would run them if they were beside the hook.
func scratchDir(hookPath string) string { return filepath.Dir(filepath.Dir(hookPath)) }

func writeHook(hook drivers.GuardFile) error {
	if err := os.MkdirAll(filepath.Dir(hook.Path), hookMode); err != nil {
		return err
	}
	return renameio.WriteFile(hook.Path, []byte(hook.Content), hookMode,
		renameio.WithTempDir(scratchDir(hook.Path)), renameio.WithStaticPermissions(hookMode))
}

// savedHook is what was at a hook's path before an install.
type savedHook struct {
	path string
	// backup is a hard link to the previous hook, which keeps its owner and mode. It is empty if there was no hook.
	backup string
	// absent lists the path and the folders above it that did not exist, deepest first.
	absent []string
}

func saveHook(path string) (savedHook, error) {
	saved := savedHook{path: path}
	for ; ; path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		saved.absent = append(saved.absent, path)
	}
	if len(saved.absent) > 0 {
		return saved, nil
	}
	saved.backup = filepath.Join(scratchDir(path), ".sandhold-previous")
	saved.discard() // An install that was killed may have left its backup.
	return saved, os.Link(path, saved.backup)
}

// restore undoes an install, and says what it did.
func (s savedHook) restore() (outcome string, err error) {
	if s.backup != "" {
		return "restored the previous hook", os.Rename(s.backup, s.path)
	}
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for _, folder := range s.absent[1:] {
		_ = os.Remove(folder) // The folder stays if someone has put a file in it meanwhile.
	}
	return "left no hook behind", nil
}

func (s savedHook) discard() {
	if s.backup != "" {
		_ = os.Remove(s.backup)
	}
}
