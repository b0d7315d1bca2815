//go:build e2e

package libvirt_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// note adds a note to the domain "vm".
func (f fixture) note(id string, remove ...string) {
	f.Helper()
	rig.Must(f, f.Driver.(drivers.Noter).EditNotes(f.Context(), f.inspect("vm"), []drivers.Note{{ID: id, Text: "text"}}, remove))
}

// expectNotes is for a daemon with one domain.
func (f fixture) expectNotes(want ...string) {
	f.Helper()
	snapshot, err := f.Observe(f.Context(), nil)
	rig.Must(f, err)
	notes, err := f.Driver.(drivers.Noter).Notes(f.Context(), snapshot.Sandboxes[0])
	rig.Must(f, err)
	for _, read := range [][]drivers.Note{notes, snapshot.Notes} {
		var got []string
		for _, note := range read {
			got = append(got, note.ID+"="+note.Text)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			f.Fatalf("the notes are %q, want %q", got, want)
		}
	}
}

func TestNotesOutlastAManagedSaveWhichBringsBackNoOldOnes(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.note("old")
	f.virsh("start", "vm")
	f.note("kept")
	f.virsh("managedsave", "vm")
	f.note("new", "old")
	f.virsh("start", "vm")
	f.expectNotes("kept=text", "new=text")

	f.virsh("managedsave", "vm")
	f.virsh("start", "vm")
	f.expectNotes("kept=text", "new=text")
}

func TestATransientDomainKeepsNotesWhileItRuns(t *testing.T) {
	f := setup(t)
	f.create("vm")
	f.virsh("undefine", "vm")
	f.note("first")
	f.note(drivers.Announced+"second", "first")
	f.expectNotes(drivers.Announced + "second=text")
}

func TestADamagedNoteIsReturnedAndLeavesTheHoldAlone(t *testing.T) {
	f := setup(t)
	f.define("vm")
	f.mark("vm", schema.Active)
	before := f.inspect("vm").Version
	for id, xml := range map[string]string{"garbled": "<x>100%</x>", "nested": "<x><y>z</y></x>", "No_ID": "<x/>"} {
		f.virsh("metadata", "vm", "https://sandhold.github.io/note/"+id, "--config", "--key", "other", "--set", xml)
	}
	f.expectNotes("garbled=100%", "nested=")
	f.note("good", "garbled", "nested")
	f.expectNotes("good=text")
	if got := f.markers("vm"); len(got) != 1 || got[0].Fault != "" || f.inspect("vm").Version != before {
		t.Errorf("the marker is now %+v", got)
	}
}

// Each later run has the same ID as the first, since the daemon restarts with no domain running.
func TestTheStartOfAnEarlierRunIsNotBelieved(t *testing.T) {
	f := setup(t)
	rig.Must(t, f.Resume(t.Context(), f.define("vm")))
	id := f.virsh("domid", "vm")
	startAgain := func(how string) {
		t.Helper()
		f.engine.Down(t)
		f.engine.Up(t)
		f.virsh("start", "vm")
		if got := f.inspect("vm").StartedAt; !got.IsZero() || f.virsh("domid", "vm") != id {
			t.Fatalf("%s, it has the ID %s after %s, and StartedAt %s", how, f.virsh("domid", "vm"), id, got)
		}
	}
	running := filepath.Join(t.TempDir(), "running.xml")
	rig.Must(t, os.WriteFile(running, []byte(f.virsh("dumpxml", "vm")), 0o600))

	f.virsh("managedsave", "vm")
	startAgain("from saved memory")
	f.virsh("destroy", "vm")
	f.virsh("define", running)
	startAgain("defined from its running XML")

	rig.Must(t, f.Driver.(drivers.Configurer).Configure(t.Context(), f.inspect("vm"), schema.Sandbox{IdleAfter: time.Minute}))
	stored := f.inspect("vm").StartedAt
	f.engine.Down(t)
	f.engine.Up(t)
	if got := f.inspect("vm").StartedAt; got.IsZero() || !got.Equal(stored) {
		t.Errorf("a restart of the daemon moved StartedAt from %s to %s", stored, got)
	}
}
