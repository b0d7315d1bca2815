//go:build e2e

package containerrig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

// clues has the container's ID, and a child of its first process.
func (e *Engine) clues(t testing.TB, name string) []drivers.Clue {
	t.Helper()
	id, first, _ := strings.Cut(e.Client(t, "inspect", "--format", "{{.Id}} {{.State.Pid}}", name), " ")
	var child int
	rig.Eventually(t, func() error {
		children, err := os.ReadFile(fmt.Sprintf("/proc/%s/task/%[1]s/children", first))
		rig.Must(t, err)
		child, err = strconv.Atoi(strings.TrimSpace(string(children)))
		return err
	})
	return []drivers.Clue{{ContainerID: id}, {PID: child}}
}
