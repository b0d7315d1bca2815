//go:build e2e

package hostrig

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// insideVariable is set for a test binary that [User.Rerun] runs.
const insideVariable = "RIG_INSIDE_HOST"

// Inside reports whether this test binary runs on a booted host. There, and only there, the
// engines at the usual sockets are the test's own.
func Inside() bool { return os.Getenv(insideVariable) != "" }

// Rerun runs the test t again, on the host and as this user, and fails t unless that run passes.
// The test asks [Inside] to tell the two runs apart.
func (u User) Rerun(t testing.TB) {
	t.Helper()
	const binary = "/usr/local/bin/rig.test"
	self, err := os.Executable()
	rig.Must(t, err)
	u.host.Copy(t, self, binary)
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	output, err := rig.Command(nil, "", u.Argv("env", insideVariable+"=1", binary, "-test.v", "-test.run", only)...)
	rig.Must(t, err)
	if !strings.Contains(output, "--- PASS: "+t.Name()+" ") {
		t.Errorf("the test did not run on the host")
	}
	t.Log(output)
}
