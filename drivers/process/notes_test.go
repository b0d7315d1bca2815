package process_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// noted returns a sandbox that has the note "good", and the folder of its notes.
func (f fixture) noted() (sb drivers.Sandbox, dir string) {
	sb = f.create(f.declare("box", "box", forever))
	rig.Must(f, f.EditNotes(f.Context(), sb, []drivers.Note{{ID: "good", Text: "text"}}, nil))
	return sb, strings.TrimSuffix(sb.Storage[1], ".log") + ".notes"
}

func (f fixture) expectNotes(name string, want ...string) {
	f.Helper()
	notes, err := f.Notes(f.Context(), f.inspect(name))
	rig.Must(f, err)
	var got []string
	for _, note := range notes {
		got = append(got, note.Name+"/"+note.ID+"="+note.Text)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the notes are %q, want %q", got, want)
	}
}

func TestADamagedNoteIsReturnedAndLeavesTheHoldAlone(t *testing.T) {
	f := setup(t)
	sb, dir := f.noted()
	f.hold(sb)
	rig.Must(t, errors.Join(
		os.WriteFile(filepath.Join(dir, "bytes"), []byte("\xff\n"), 0o600),
		os.WriteFile(filepath.Join(dir, ".half-written"), nil, 0o600),
		os.Mkdir(filepath.Join(dir, "folder"), 0o700),
		os.Symlink("nowhere", filepath.Join(dir, "link")),
		syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600),
	))
	f.expectNotes("box", "box/bytes=\xff\n", "box/folder=", "box/good=text", "box/link=", "box/pipe=")
	rig.Must(t, f.EditNotes(t.Context(), sb, nil, []string{"bytes", "folder", "link", "pipe"}))
	f.expectNotes("box", "box/good=text")

	rig.Must(t, errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o600)))
	all, err := f.Observe(t.Context(), nil)
	rig.Must(t, err)
	if len(all.Markers) != 1 || all.Markers[0].Fault != "" || len(all.Sandboxes[0].Warnings) != 1 {
		t.Errorf("with a file in place of the folder, Observe gives %+v", all)
	}
}

func TestANotesIDIsNeverAPath(t *testing.T) {
	f := setup(t)
	sb, _ := f.noted()
	f.refused(f.EditNotes(t.Context(), sb, []drivers.Note{{ID: "../run.json"}}, nil), "a note's ID")
	f.refused(f.EditNotes(t.Context(), sb, []drivers.Note{{ID: "a", Text: "two\nlines"}}, nil), "one line")
	rig.Must(t, f.EditNotes(t.Context(), sb, nil, []string{"", "..", "../sandbox.json"}))
	f.expect("box", schema.Suspended)
	f.expectNotes("box", "box/good=text")
}

func TestNotesFollowARenameAndAMove(t *testing.T) {
	f := setup(t)
	sb, _ := f.noted()
	rig.Must(t, f.Configure(t.Context(), sb, f.declare("crate", "box", forever)))
	rig.Must(t, f.Configure(t.Context(), f.inspect("crate"), f.declare("crate", "crate", forever)))
	f.expectNotes("crate", "crate/good=text")
}
