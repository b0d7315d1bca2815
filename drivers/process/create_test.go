package process_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestIdentityIsTheSameBeforeAndAfterTheFolderExists(t *testing.T) {
	f := setup(t)
	rig.Must(t, os.Symlink("real/not-yet", f.path("link")))
	want := f.declare("box", "link/box", forever)
	before, err := f.Identify(want)
	rig.Must(t, err)
	sb := f.create(want)
	after, err := f.Identify(want)
	if before != f.path("real/not-yet/box") || after != before || sb.NativeID != before {
		t.Errorf("before %s, after %s (%v), native ID %s", before, after, err, sb.NativeID)
	}
	if diff := f.Diff(sb, want); diff.Summary != "" {
		t.Error(diff.Summary)
	}
}

func TestANameAndAWorkdirBelongToOneSandbox(t *testing.T) {
	f := setup(t)
	sb := f.create(f.declare("box", "box", forever))
	f.create(f.declare("box", "box", forever))
	f.create(f.declare("other", "other", forever))
	f.refused(f.Create(t.Context(), f.declare("box", "new", forever)), "belongs to")
	f.refused(f.Create(t.Context(), f.declare("new", "box", forever)), "is the workdir of")
	f.refused(f.Configure(t.Context(), sb, f.declare("other", "box", forever)), "belongs to")
	f.refused(f.Configure(t.Context(), sb, f.declare("box", "other", forever)), "is the workdir of")
}

func (f fixture) configure(sb drivers.Sandbox, want schema.Sandbox, summary string) drivers.Sandbox {
	f.Helper()
	if got := f.Diff(sb, want).Summary; !strings.HasPrefix(got, summary) {
		f.Errorf("the difference is %q, want %q", got, summary)
	}
	rig.Must(f, f.Configure(f.Context(), sb, want))
	sb = f.inspect(want.Address.Name)
	if got := f.Diff(sb, want).Summary; got != "" {
		f.Errorf("still different: %s", got)
	}
	return sb
}

func TestANewCommandWaitsForTheNextStart(t *testing.T) {
	f := setup(t)
	want := f.declare("box", "box", "echo second > which")
	sb := f.configure(f.start(forever), want, "command ")
	f.expect("box", schema.Running)
	if got, err := f.Declare(t.Context(), sb); !slices.Equal(got.Command, want.Command) || got.Workdir != want.Workdir {
		t.Errorf("Declare gives %+v, %v", got, err)
	}
	rig.Must(t, f.Suspend(t.Context(), sb, 0))
	rig.Must(t, f.Resume(t.Context(), sb))
	f.written("which")
}

func TestAHoldSurvivesANewNameAndThenANewWorkdir(t *testing.T) {
	f := setup(t)
	f.hold(f.start(forever))
	f.configure(f.inspect("box"), f.declare("renamed", "box", forever), "name box → renamed")
	f.expect("box", schema.Missing)
	sb := f.expect("renamed", schema.Running)

	moved := f.declare("renamed", "elsewhere", forever)
	f.refused(f.Configure(t.Context(), sb, moved), "suspend it first")
	rig.Must(t, f.Suspend(t.Context(), sb, 0))
	sb = f.configure(sb, moved, "workdir ")

	snapshot, err := f.Observe(t.Context(), nil)
	rig.Must(t, err)
	if len(snapshot.Sandboxes) != 1 || len(ledger.New(snapshot.Markers).Binding(sb)) != 1 || !exists(f.path("box")) {
		t.Errorf("want one held sandbox and the old folder left, got %+v", snapshot)
	}
}

func TestDeleteRemovesOnlyTheFolderThatItMade(t *testing.T) {
	mkdir := func(f fixture) { rig.Must(f, os.Mkdir(f.path("box"), 0o700)) }
	for name, c := range map[string]struct {
		before, after func(fixture)
		removed       bool
	}{
		"made by sandhold": {removed: true},
		"made by the user": {before: mkdir},
		"holding another":  {after: func(f fixture) { f.create(f.declare("inner", "box/a/b", forever)) }},
		"swapped for a folder": {after: func(f fixture) {
			rig.Must(f, os.Rename(f.path("box"), f.path("aside")))
			mkdir(f)
		}},
		"swapped for a link": {after: func(f fixture) {
			rig.Must(f, os.Rename(f.path("box"), f.path("aside")))
			rig.Must(f, os.Symlink("aside", f.path("box")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t)
			if c.before != nil {
				c.before(f)
			}
			sb := f.start(forever)
			if c.after != nil {
				c.after(f)
			}
			rig.Must(t, f.Delete(t.Context(), sb))
			f.expect("box", schema.Missing)
			f.awaitStill()
			if removed := !exists(f.path("box")); removed != c.removed || exists(sb.Storage[1]) {
				t.Errorf("the folder was removed: %t; the log remains: %t", removed, exists(sb.Storage[1]))
			}
		})
	}
}
