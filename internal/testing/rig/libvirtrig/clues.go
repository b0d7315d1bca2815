//go:build e2e

package libvirtrig

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

// clues has QEMU's process, and the thread of its virtual processor.
func (e *Engine) clues(t testing.TB, name string) (clues []drivers.Clue) {
	t.Helper()
	text, err := os.ReadFile(e.Path("run/libvirt/qemu/" + name + ".pid"))
	rig.Must(t, err)
	process := strings.TrimSpace(string(text))
	thread := strings.Fields(e.Must(t, "qemu-monitor-command", "--hmp", name, "info cpus"))
	for _, id := range []string{process, strings.TrimPrefix(thread[len(thread)-1], "thread_id=")} {
		pid, err := strconv.Atoi(id)
		rig.Must(t, err)
		clues = append(clues, drivers.Clue{PID: pid})
	}
	return clues
}
