//go:build e2e

package podman_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

func TestOnlyARealProbeGoesUnseen(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *containerrig.Engine, s containerrig.Session) {
		s.Apply(s.Guarder().PlanInstall(s.Ctx, s.GuardOptions()))
		const impostor, mark = "sandhold-probe-impostor", "io.github.sandhold.probe=1"
		e.Client(t, "create", "--name", "mould", image)
		e.Client(t, "create", "--name", impostor, "--label", mark, "--annotation", mark, "--rootfs", e.Client(t, "mount", "mould"), "/bin/idle")
		listed := func() bool {
			snapshot, err := s.Observe(s.Ctx, nil)
			rig.Must(t, err)
			return slices.ContainsFunc(snapshot.Sandboxes, func(sb drivers.Sandbox) bool { return sb.Name == impostor })
		}
		if listed() {
			t.Error("what cannot be told from a probe is listed")
		}

		events := make(chan drivers.Ref, 64)
		go s.Driver.(drivers.Watcher).Watch(s.Ctx, nil, func(ref drivers.Ref) { events <- ref }) //nolint:errcheck // It ends with the test.
		<-events
		if !s.Verify().Verified {
			t.Fatal("the guard is not verified")
		}
		e.Client(t, "start", impostor)
		if first := <-events; first.Name != impostor {
			t.Errorf("verifying the guard announces %+v", first)
		}
		if !listed() {
			t.Error("a running container is not listed")
		}

		s.Record(impostor, schema.Active)
		s.Stop(impostor, 0)
		if !listed() {
			t.Error("a container that has run is not listed")
		}
		containerrig.Vetoed(t, e.Start(t, impostor))
		_, err := e.Try(strings.Fields("run --detach --name 0123456789ab_" + impostor + " " + image)...)
		containerrig.Vetoed(t, err)
	})
}
