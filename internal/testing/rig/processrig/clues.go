package processrig

import (
	"fmt"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

// clues has the process of the sandbox's command, which no client but the driver can tell.
func (e engine) clues(t testing.TB, name string) []drivers.Clue {
	t.Helper()
	sb, err := e.Open(t).Inspect(t.Context(), drivers.Ref{Name: name})
	rig.Must(t, err)
	var clue drivers.Clue
	_, err = fmt.Sscanf(sb.Detail, "PID %d", &clue.PID)
	rig.Must(t, err)
	return []drivers.Clue{clue}
}
