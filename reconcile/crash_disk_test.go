//go:build e2e && linux

package reconcile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// smallDisk mounts a file system of its own, and returns its folder.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"); err != nil {
		t.Fatalf("%v: run this test through scripts/isolate", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// eachBadDisk runs test with functions that spoil and mend the disk that the state is on.
func eachBadDisk(t *testing.T, mode schema.Mode, test func(l *lab, path string, spoil, mend func())) {
	must := func(t *testing.T, err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Run("full", func(t *testing.T) {
		dir := smallDisk(t)
		filler := filepath.Join(dir, "filler")
		inLab(t, schema.Running, mode, func(l *lab, _ *laptop) {
			fill := func() {
				if err := os.WriteFile(filler, make([]byte, 3<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
					l.t.Fatalf("the disk did not fill: %v", err)
				}
			}
			test(l, filepath.Join(dir, "state.db"), fill, func() { must(l.t, os.Remove(filler)) })
		})
	})
	t.Run("read-only", func(t *testing.T) {
		dir := smallDisk(t)
		inLab(t, schema.Running, mode, func(l *lab, _ *laptop) {
			remount := func(flags uintptr) func() {
				return func() { must(l.t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|flags, "")) }
			}
			test(l, filepath.Join(dir, "state.db"), remount(syscall.MS_RDONLY), remount(0))
		})
	})
}

func TestAHoldThatCannotBeRecordedStopsNothingAndSaysWhy(t *testing.T) {
	eachBadDisk(t, schema.ModeRunning, func(l *lab, path string, spoil, mend func()) {
		spoil()
		m := l.laptopAt(path)
		if err := m.hold("h").want("hold skipped, suspend skipped, FAILED").Err(); !strings.Contains(err.Error(), path) ||
			!strings.Contains(err.Error(), "stops nothing") {
			l.t.Errorf("the error does not name the state, or what follows: %v", err)
		}
		l.wantCalls("")
		mend()
		m.hold("h").want("hold done, suspend done")
	})
}

func TestAHoldInTheMarkerIsEnforcedWithNoDiskToWriteTo(t *testing.T) {
	eachBadDisk(t, schema.ModeRunning, func(l *lab, path string, spoil, _ func()) {
		l.laptop().hold("h")
		l.setPhase(schema.Running)
		spoil()
		if l.laptopAt(path).apply().Err() == nil {
			l.t.Error("the run does not say that its state failed")
		}
		l.wantPhase(schema.Suspended)
	})
}

func TestAStateOnABadDiskStartsNothingAndLosesNothing(t *testing.T) {
	eachBadDisk(t, schema.ModeRunning, func(l *lab, path string, spoil, mend func()) {
		m := l.laptopAt(path)
		m.hold("h")
		l.wantCalls("Mark Suspend")
		_ = m.disk.Close()

		spoil()
		l.declare(schema.Closed)
		disk, err := state.Open(l.t.Context(), path)
		if err == nil {
			_ = disk.Close()
			m = l.laptopAt(path)
			err = m.apply().Err()
			_ = m.disk.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "check its disk and permissions") {
			l.t.Errorf("the error is %v", err)
		}
		l.wantCalls("")

		mend()
		l.laptopAt(path).apply().want("release done, resume done")
	})
}
