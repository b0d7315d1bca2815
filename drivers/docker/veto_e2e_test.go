//go:build e2e

package docker_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

const image = containerrig.Image

// guarded is a daemon with the guard installed. No test of the guard is parallel: all
// daemons share one folder of plugins, and stall on any socket there that has just died.
type guarded struct {
	containerrig.Session
	engine *containerrig.Engine
	t      testing.TB
}

func bootGuarded(t testing.TB, protectStorage bool) guarded {
	return installGuard(t, containerrig.Docker(t), protectStorage)
}

func installGuard(t testing.TB, e *containerrig.Engine, protectStorage bool) guarded {
	s := e.Session(t)
	opts := s.GuardOptions()
	opts.ProtectStorage = protectStorage
	s.Apply(s.Guarder().PlanInstall(s.Ctx, opts))
	return guarded{s, e, t}
}

func (g guarded) hold(name string) string {
	g.t.Helper()
	g.Record(name, schema.Active)
	return g.Stop(name, 0).NativeID
}

func (g guarded) refuses(commands ...string) {
	g.t.Helper()
	for _, command := range commands {
		_, err := g.engine.Try(strings.Fields(command)...)
		containerrig.Vetoed(g.t, errors.Join(fmt.Errorf("docker %s", command), err))
	}
}

func (g guarded) allows(commands ...string) {
	g.t.Helper()
	for _, command := range commands {
		g.engine.Client(g.t, strings.Fields(command)...)
	}
}

func TestTheDriverConformsBehindItsGuard(t *testing.T) {
	drivertest.Run(t, bootGuarded(t, true).engine)
}

func TestTheGuardRefusesWhatWouldRunAHeldContainer(t *testing.T) {
	g := bootGuarded(t, false)
	g.engine.Create(t, "box")
	g.engine.Write(t, "box", "evidence")
	g.engine.Create(t, "free")
	id := g.hold("box")

	g.refuses("start box", "start "+id, "start "+id[:6], "restart box", "rename box other", "update --restart=always box")
	g.allows("inspect box", "logs box", "cp box:/word "+t.TempDir(), "export -o "+filepath.Join(t.TempDir(), "tar")+" box",
		"stop box", "update --restart=no box", "update --cpu-shares=512 box")
	g.allows("restart free", "pause free", "unpause free", "update --restart=always free", "rename free idle")
	if err := g.Resume(g.Ctx, g.See("box")); !errors.Is(err, drivers.ErrNoEffect) {
		t.Errorf("sandhold's own start gives %v", err)
	}

	for _, target := range []string{
		"/containers/box/start", "/v1.24/containers/box/start", "/v1.41.0/containers/box/start", "/v01.41/containers/box/start",
		"/v1.41/containers/%62ox/%73tart", "/v1.41/containers%2Fbox%2Fstart", "/%761.41/containers/box/start?detachKeys=a",
		"http://engine/v1.41/containers/box/start", "/v1.41/containers/box/restart?t=0",
	} {
		_, err := rig.Command(nil, "", "curl", "--silent", "--fail-with-body", "--unix-socket", g.engine.Socket,
			"--request", "POST", "--request-target", target, "http://engine")
		containerrig.Vetoed(t, errors.New(strings.ReplaceAll(fmt.Sprint(err), `\"`, `"`)))
	}
	if g.engine.Running(t, "box") {
		t.Fatal("box runs")
	}

	g.allows("rm box")
	g.refuses("rename idle box", "run --detach --network=none --name box "+image)
	g.Record("box", schema.Released)
	g.allows("start box")
}

func TestTheGuardKeepsAFrozenContainerFrozen(t *testing.T) {
	g := bootGuarded(t, false)
	g.engine.Create(t, "box")
	g.Record("box", schema.Active)
	g.allows("pause box")
	g.refuses("unpause box", "stop box", "kill --signal=TERM box", "restart box")
	g.allows("kill box")
	if status := g.Verify(); !status.RefusesThaw {
		t.Errorf("the status is %+v", status)
	}
}

func TestTheGuardKeepsActiveMarkers(t *testing.T) {
	g := bootGuarded(t, false)
	g.Record("box", schema.Active)
	marker := g.engine.Volumes(t)[0]
	g.refuses("volume rm "+marker, "volume prune --force", "system prune --force --volumes")
	g.allows("volume create junk", "volume prune --force --filter label!=io.github.sandhold.marker", "volume create junk", "volume rm junk")
	if got := g.engine.Volumes(t); !slices.Equal(got, []string{marker}) {
		t.Errorf("the volumes are %q", got)
	}
	g.Record("box", schema.Released)
	g.allows("volume rm "+marker, "volume prune --force")

	g.allows("create --network=none --name box "+image,
		"volume create --label io.github.sandhold.marker=? --label io.github.sandhold.name=box garbled")
	if err := g.engine.Start(t, "box"); !strings.Contains(fmt.Sprint(err), "counts as held") {
		t.Errorf("with an unreadable marker, a start gives %v", err)
	}
	g.allows("volume rm garbled", "start box")
}

func TestTheGuardTakesAnArchivedHoldForClosed(t *testing.T) {
	g := bootGuarded(t, false)
	g.allows("create --network=none --name box " + image)
	box := g.See("box")
	g.engine.CloseHolds(t, box, 7)
	rig.Must(t, g.Driver.(drivers.Tidier).Tidy(g.Ctx))
	rig.Must(t, g.Mark(g.Ctx, box, []schema.Record{{Name: "box", Hold: schema.Hold{ID: "past-0"}}}))
	if volumes := g.engine.Volumes(t); len(volumes) > 3 {
		t.Errorf("the volumes are %q, want only archives and the late marker", volumes)
	}
	g.allows("start box")
	g.Record("box", schema.Active)
	g.refuses("restart box")
}

func TestTheGuardRefusesCompose(t *testing.T) {
	g := bootGuarded(t, false)
	rig.Must(t, composeUp(g.engine, "first"))
	g.hold("box")
	containerrig.Vetoed(t, composeUp(g.engine, "first"))
	containerrig.Vetoed(t, composeUp(g.engine, "second"))
	g.Record("box", schema.Released)
	rig.Must(t, composeUp(g.engine, "second"))
}

func TestProtectedStorageIsRemovedOnlyBySandhold(t *testing.T) {
	g := bootGuarded(t, true)
	if status := g.Verify(); !status.ProtectsStorage {
		t.Errorf("the status is %+v", status)
	}
	rig.Must(t, composeUp(g.engine, "first"))
	id := g.hold("box")
	g.refuses("rm box", "rm --force "+id[:6], "container prune --force", "system prune --force")
	containerrig.Vetoed(t, composeUp(g.engine, "second"))
	replacement := id[:12] + "_box"
	g.refuses("create --name " + replacement + " " + image)
	g.allows("create --name spare "+image, "rename spare "+replacement)
	g.refuses("start " + replacement)
	g.allows("create --name free "+image, "rm free", "container prune --force --filter label=team")

	g.engine.Run(t, "fleeting", "--rm", image)
	g.Record("fleeting", schema.Active)
	g.refuses("stop fleeting", "kill fleeting")
	for _, name := range []string{"box", "fleeting"} {
		rig.Must(t, g.Delete(g.Ctx, g.See(name)))
		g.Await(name, schema.Missing)
	}
}

func (g guarded) startAtOnce(count int) {
	g.t.Helper()
	var starts errgroup.Group
	for i := range count {
		g.allows(fmt.Sprint("create --network=none --name crowd-", i, " ", image))
	}
	for i := range count {
		starts.Go(func() error { return g.engine.Start(g.t, fmt.Sprint("crowd-", i)) })
	}
	rig.Must(g.t, starts.Wait())
}

// BenchmarkGuardedStart starts an unheld container on two daemons in turns. Both have 20
// Active holds, so the one with the guard takes its longest path. That one also has 10,000
// closed holds, and must first let 8 containers start at once.
func BenchmarkGuardedStart(b *testing.B) {
	bare, aged := containerrig.Docker(b), containerrig.Docker(b)
	aged.Age(b, 10_000)
	daemons := []guarded{{bare.Session(b), bare, b}, installGuard(b, aged, false)}
	for _, g := range daemons {
		g.engine.Create(b, "free")
		for i := range 20 {
			g.Record(fmt.Sprint("box-", i), schema.Active)
		}
	}
	daemons[1].startAtOnce(8)
	var took [2][]float64
	for b.Loop() {
		for i, g := range daemons {
			g.Stop("free", 0)
			time.Sleep(50 * time.Millisecond) // The daemon is still clearing up.
			output, err := rig.Command(nil, "", "curl", "--fail", "--silent", "--request", "POST", "--write-out", "%{time_total}",
				"--unix-socket", g.engine.Socket, "http://engine/containers/free/start")
			rig.Must(b, err)
			seconds, err := strconv.ParseFloat(output, 64)
			rig.Must(b, err)
			took[i] = append(took[i], seconds*1e9)
		}
	}
	median := func(values []float64) float64 { slices.Sort(values); return values[len(values)/2] }
	b.ReportMetric(float64(len(daemons[1].engine.Volumes(b))-20), "closed-volumes")
	b.ReportMetric(median(took[1]), "ns/op")
	b.ReportMetric(median(took[0]), "bare-ns/op")
	b.ReportMetric(100*(median(took[1])/median(took[0])-1), "%-added")
}
