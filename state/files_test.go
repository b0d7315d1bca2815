package state

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/schema"
)

func wantHolds(t *testing.T, s *Store, want string) {
	t.Helper()
	var ids []string
	for _, h := range read(t, s, (*Tx).Holds) {
		ids = append(ids, h.ID)
	}
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("the holds are %q, want %q", got, want)
	}
}

func active(id string) Hold { return hold("e", "web", "1", id, schema.Active) }

// backup makes another state, whose one hold is called "backup".
func backup(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "backup.db")
	s := open(t, path)
	put(t, s, active("backup"))
	must(t, s.Close())
	return path
}

// mishaps are what may befall a state, each with the holds that it has afterwards.
var mishaps = map[string]struct {
	befall func(t *testing.T, path string) error
	left   string
}{
	"deleted":                 {func(_ *testing.T, path string) error { return os.Remove(path) }, ""},
	"deleted with its log":    {func(_ *testing.T, path string) error { return remove(path, path+logSuffix, path+indexSuffix) }, ""},
	"deleted with its folder": {func(_ *testing.T, path string) error { return os.RemoveAll(filepath.Dir(path)) }, ""},
	"emptied":                 {func(_ *testing.T, path string) error { return os.Truncate(path, 0) }, ""},
	"emptied by echo":         {func(_ *testing.T, path string) error { return os.WriteFile(path, []byte("\n"), 0o600) }, ""},
	"replaced":                {func(t *testing.T, path string) error { return os.Rename(backup(t), path) }, "backup"},
	"robbed of its log":       {func(_ *testing.T, path string) error { return remove(path+logSuffix, path+indexSuffix) }, "before"},
}

func TestAStoreGoesOnWithWhatIsAtItsPath(t *testing.T) {
	for name, mishap := range mishaps {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state", "state.db")
			s := open(t, path)
			put(t, s, active("before"))
			must(t, mishap.befall(t, path))
			wantHolds(t, s, mishap.left)
			put(t, s, active("later"))
			want := strings.TrimSpace(mishap.left + " later")
			other := open(t, path)
			wantHolds(t, other, want)
			must(t, errors.Join(s.Close(), other.Close()))
			wantHolds(t, open(t, path), want)
		})
	}
}

func TestAWriteIntoAFileThatHasGoneIsNotAccepted(t *testing.T) {
	for name, mishap := range mishaps {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state", "state.db")
			s := open(t, path)
			put(t, s, active("before"))
			err := s.Write(t.Context(), func(tx *Tx) error { return errors.Join(tx.PutHold(active("lost")), mishap.befall(t, path)) })
			if !errors.Is(err, errReplaced) {
				t.Errorf("error = %v", err)
			}
			wantHolds(t, s, mishap.left)
		})
	}
}

func TestAStoreThatNoticesLateSparesTheNewState(t *testing.T) {
	for name, mishap := range mishaps {
		if mishap.left != "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "state", "state.db")
			watcher := open(t, path)
			put(t, watcher, active("before"))
			must(t, mishap.befall(t, path))
			command := open(t, path)
			put(t, command, active("later"))
			must(t, command.Close())
			wantHolds(t, watcher, "later")
		})
	}
}

func TestASettledStateCanBeCopiedAndOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	s := open(t, path)
	put(t, s, active("first"))
	must(t, s.Settle())
	saved, err := os.ReadFile(path)
	must(t, err)
	put(t, s, active("second"))
	must(t, s.Settle())
	wantHolds(t, s, "first second")

	garbage := bytes.Repeat([]byte("x"), len(saved)+4096)
	must(t, os.WriteFile(path, garbage, 0o600))
	err = s.Write(t.Context(), func(tx *Tx) error { return tx.PutHold(active("lost")) })
	if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "corrupt") || !bytes.Equal(after, garbage) {
		t.Errorf("a write over garbage gives %v", err)
	}
	must(t, os.WriteFile(path, saved, 0o600))
	wantHolds(t, s, "first")
}
