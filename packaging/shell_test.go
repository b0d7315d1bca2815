//go:build e2e

package packaging_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// shell runs bash in a folder outside the checkout, which $SOURCE names.
type shell struct {
	dir string
	env []string
}

func newShell(t *testing.T, driver schema.Driver) shell {
	t.Helper()
	if !rig.Chosen(driver) {
		t.Skipf("ENGINE does not list %s", driver)
	}
	rig.Isolated(t)
	source, err := filepath.Abs("..")
	rig.Must(t, err)
	s := shell{dir: t.TempDir(), env: rig.Env(t, "SOURCE="+source, "HOME="+t.TempDir(), "LC_ALL=C")}
	for _, name := range []string{"TMPDIR", "GOCACHE", "GOMODCACHE"} {
		s.env = append(s.env, name+"="+os.Getenv(name))
	}
	s.run(t, `git config --global safe.directory "$SOURCE"`) // Under sudo, the checkout is another user's.
	return s
}

// run returns the trimmed stdout of a script that has to succeed.
func (s shell) run(t *testing.T, script string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", append([]string{"-eo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, t.Output()
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\nwith %q: %v\n%s", script, args, err, stdout)
	}
	return strings.TrimSpace(string(stdout))
}

func (s shell) want(t *testing.T, want, script string, args ...string) {
	t.Helper()
	if got := s.run(t, script, args...); got != want {
		t.Errorf("%s\nprinted %q; want %q", script, got, want)
	}
}

// tagOrigin makes the git repo origin, with the checkout's files as they are now in one tagged commit.
func (s shell) tagOrigin(t *testing.T, tag string) {
	t.Helper()
	s.run(t, `git init --quiet --bare origin
		export GIT_DIR=$PWD/origin GIT_WORK_TREE=$SOURCE
		git add --all; git -c user.name=test -c user.email=test@example.com commit --quiet -m release; git tag "$1"`, tag)
}
