package processrig

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// A process that waits in vfork for a stopped child shows as D, with SIGSTOP (0x40000) pending.
var halted = regexp.MustCompile(`(?ms)^State:\s+([TZX]|D.*^ShdPnd:\s+\w*[4-7c-f]\w{4}$)`)

// RunsIn reports whether a process that is neither stopped nor dead has dir, a real path,
// as its working folder. The driver never goes by that, so it is a second opinion.
func RunsIn(t testing.TB, dir string) bool {
	t.Helper()
	if runtime.GOOS == "darwin" {
		const script = `for pid in $(/usr/sbin/lsof -t -a -d cwd -- "$1"); do ps -o state= -p "$pid" | cut -c1; done`
		states, err := rig.Command(nil, "", "sh", "-c", script, "sh", dir)
		rig.Must(t, err)
		return strings.Trim(states, "TZ\n") != ""
	}
	processes, err := filepath.Glob("/proc/[0-9]*")
	rig.Must(t, err)
	for _, process := range processes {
		if cwd, _ := os.Readlink(process + "/cwd"); strings.TrimSuffix(cwd, " (deleted)") == dir {
			if status, err := os.ReadFile(process + "/status"); err == nil && !halted.Match(status) {
				return true
			}
		}
	}
	return false
}
