//go:build e2e

package hostrig

import (
	"slices"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// User runs commands on a host, each in a login session of its own, in the user's home folder.
type User struct {
	host *Host
	name string
}

// Argv returns the command line that runs argv on the host, with its streams and exit code passed
// through. No variable of the test reaches argv. The line is good until the next reboot.
func (u User) Argv(argv ...string) []string {
	return u.host.enter(slices.Concat([]string{
		"systemd-run", "--quiet", "--pipe", "--wait", "--collect", "--expand-environment=no",
		"--uid", u.name, "--property=WorkingDirectory=~", "--property=PAMName=login", "--",
	}, argv)...)
}

// Try runs a bash script, which stops at its first failure and has args as $1 and so on. It returns
// what the script printed on stdout, trimmed. The error has all the output, and wraps an exec.ExitError.
func (u User) Try(script string, args ...string) (string, error) {
	return rig.Command(nil, "", u.Argv(append([]string{"bash", "-eo", "pipefail", "-c", script, "bash"}, args...)...)...)
}

// Run is Try for a script that must succeed.
func (u User) Run(t testing.TB, script string, args ...string) string {
	t.Helper()
	output, err := u.Try(script, args...)
	rig.Must(t, err)
	return output
}

// Write creates or replaces a file as this user, with the folders that lead to it.
func (u User) Write(t testing.TB, path, content string) {
	t.Helper()
	u.Run(t, `mkdir -p "$(dirname "$1")"; printf %s "$2" >"$1"`, path, content)
}
