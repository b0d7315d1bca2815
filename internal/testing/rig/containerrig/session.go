//go:build e2e

package containerrig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// Session is one test's driver for an engine. Its own methods fail the test on an error.
type Session struct {
	drivers.Driver
	Ctx context.Context

	t testing.TB
	e *Engine
}

// Session opens a driver, and closes it when the test ends.
func (e *Engine) Session(t testing.TB) Session {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	s := Session{Driver: e.Open(t), Ctx: ctx, t: t, e: e}
	t.Cleanup(func() { cancel(); _ = s.Close() })
	return s
}

// See inspects a sandbox by name.
func (s Session) See(name string) drivers.Sandbox {
	s.t.Helper()
	sb, err := s.Inspect(s.Ctx, drivers.Ref{Name: name})
	rig.Must(s.t, err)
	return sb
}

// Await inspects a sandbox until it is in the phase.
func (s Session) Await(name string, phase schema.Phase) (sb drivers.Sandbox) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if sb = s.See(name); sb.Phase != phase {
			return fmt.Errorf("%s is %s (%s), and never became %s", name, sb.Phase, sb.Detail, phase)
		}
		return nil
	})
	return sb
}

// Stop suspends a sandbox and waits until it is down.
func (s Session) Stop(name string, grace time.Duration) drivers.Sandbox {
	s.t.Helper()
	rig.Must(s.t, s.Suspend(s.Ctx, s.See(name), grace))
	return s.Await(name, schema.Suspended)
}

// Record marks a sandbox with the hold INC-1.
func (s Session) Record(name string, state schema.HoldState) {
	s.t.Helper()
	sb := s.See(name)
	hold := schema.Hold{ID: "INC-1", State: state, Reason: "odd traffic"}
	rig.Must(s.t, s.Mark(s.Ctx, sb, []schema.Record{{Name: name, NativeID: sb.NativeID, Hold: hold}}))
}

// Vetoed fails the test unless err has the refusal of the hold that Record places.
func Vetoed(t testing.TB, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), `is held by INC-1 "odd traffic"; to release it: sandhold release `) {
		t.Errorf("want the guard's refusal, got: %v", err)
	}
}

// GuardOptions returns options under which the engine runs the test binary as its guard.
// That binary's TestMain is [Main].
func (s Session) GuardOptions() drivers.GuardOptions {
	s.t.Helper()
	self, err := os.Executable()
	rig.Must(s.t, err)
	link := filepath.Join(s.e.Dir, "sandhold")
	if err := os.Symlink(self, link); !os.IsExist(err) {
		rig.Must(s.t, err)
	}
	return drivers.GuardOptions{Executable: link, ConfigDir: rig.Lookup(s.e.env)("RIG_GUARD_DIR")}
}

// Guarder returns the driver's guard.
func (s Session) Guarder() drivers.Guarder { return s.Driver.(drivers.Guarder) }

// Apply takes the steps of a plan, and returns how many there were.
func (s Session) Apply(steps []drivers.GuardStep, err error) int {
	s.t.Helper()
	rig.Must(s.t, err)
	for _, step := range steps {
		if err := step.Do(s.Ctx); err != nil {
			s.t.Fatalf("%s: %v", step.Summary, err)
		}
	}
	return len(steps)
}

// Verify returns the guard's status.
func (s Session) Verify() drivers.GuardStatus {
	s.t.Helper()
	status, err := s.Guarder().VerifyGuard(s.Ctx)
	rig.Must(s.t, err)
	return status
}
