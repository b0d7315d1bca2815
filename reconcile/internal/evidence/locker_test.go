package evidence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

func TestAFullLockerLetsGoOfClosedHoldsAlone(t *testing.T) {
	store, err := state.Open(t.Context(), filepath.Join(t.TempDir(), "state.db"))
	rig.Must(t, err)
	defer store.Close()
	l := NewLocker(t.TempDir(), store)
	l.limit = 3 * unitBytes
	folderOf := func(id string) string { return l.folder(key{"engine", "box", id}) }
	capture := func(id string, is schema.HoldState) error {
		rig.Must(t, store.Write(t.Context(), func(tx *state.Tx) error {
			return tx.PutHold(state.Hold{Endpoint: "engine", Record: schema.Record{Name: "box", Hold: schema.Hold{ID: id, State: is}}})
		}))
		if err := l.claim(folderOf(id)); err != nil {
			return err
		}
		rig.Must(t, index{Format: 1, key: key{"engine", "box", id}, Time: time.Now(), Items: []item{{File: "log.txt"}}}.write(folderOf(id)))
		l.count(folderOf(id))
		return nil
	}
	rig.Must(t, capture("active", schema.Active))
	rig.Must(t, capture("released", schema.Released))
	rig.Must(t, capture("closed", schema.Closed))
	rig.Must(t, capture("fourth", schema.Active))
	if err := capture("fifth", schema.Active); err == nil || !strings.Contains(err.Error(), "with the captures of open holds") {
		t.Errorf("got %v", err)
	}
	for id, kept := range map[string]bool{"active": true, "released": true, "closed": false, "fourth": true, "fifth": false} {
		if taken(folderOf(id)) != kept {
			t.Errorf("the capture of %s is kept: %t", id, !kept)
		}
	}
	rig.Must(t, os.RemoveAll(folderOf("active")))
	l.fullSince = time.Time{}
	rig.Must(t, capture("fifth", schema.Active))
}

func TestNoNameShapesAPath(t *testing.T) {
	l := NewLocker("/locker", nil)
	if folder := l.folder(key{"engine", "../../etc", ".."}); filepath.Dir(folder) != "/locker" {
		t.Errorf("got %s", folder)
	}
	_, items := itemsOf([]drivers.Exhibit{{File: "../x"}, {File: "a/b"}, {File: indexFile}, {File: "log.txt"}, {File: "log.txt"}})
	var files []string
	for _, it := range items {
		files = append(files, it.File)
	}
	if got := strings.Join(files, " "); got != "exhibit.txt exhibit-2.txt exhibit-3.txt log.txt log-2.txt" {
		t.Errorf("got %s", got)
	}
}

func TestABundleFollowsNoLinkOutOfACapture(t *testing.T) {
	folder, outside := t.TempDir(), filepath.Join(t.TempDir(), "private")
	rig.Must(t, os.WriteFile(outside, []byte("private"), 0o600))
	rig.Must(t, os.Symlink(outside, filepath.Join(folder, "log.txt")))
	relative, err := filepath.Rel(folder, outside)
	rig.Must(t, err)
	for _, it := range []item{{File: "log.txt"}, {File: relative}} {
		if content := readCaptured(folder, &it); len(content) > 0 || it.Missing == "" {
			t.Errorf("%s gave %q", it.File, content)
		}
	}
}
