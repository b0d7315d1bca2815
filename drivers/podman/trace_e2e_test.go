//go:build e2e

package podman_test

import (
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/podman"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

// The service is on this machine, so the process would fit if the driver tried it.
func TestAProcessFitsNothingOnARemoteEngine(t *testing.T) {
	e := containerrig.Podman(t, 5)
	e.Create(t, "box")
	d, err := podman.Open(schema.Target{}, rig.Lookup([]string{"CONTAINER_HOST=" + e.SSH(t)}))
	rig.Must(t, err)
	defer d.Close()
	tracer, _ := drivers.As[drivers.Tracer](d)
	for _, clue := range e.Profile().Clues(t, "box") {
		if found, err := tracer.Trace(t.Context(), clue, nil); err != nil || (len(found) == 0) != (clue.PID != 0) {
			t.Errorf("%+v gives %v and %v", clue, found, err)
		}
	}
}
