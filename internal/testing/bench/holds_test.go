//go:build e2e

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

// stubborn makes a container that ignores its stop signal, so that a stop takes the whole grace period.
const stubborn = `"StopSignal": "SIGWINCH", "Labels": {"stubborn": "yes"},`

// start creates and starts the containers PREFIX0 and up, with more settings in JSON.
func (d dock) start(prefix string, n int, settings string) {
	each(d.B, n, 4, func(i int) (*http.Response, error) {
		return d.post(fmt.Sprint("create?name=", prefix, i), `{`+settings+`"Image": "`+containerrig.Image+`", "HostConfig": {"NetworkMode": "none"}}`)
	})
	d.callEach(prefix, n, 4, "start")
}

func (d dock) callEach(prefix string, n, concurrency int, verb string) {
	each(d.B, n, concurrency, func(i int) (*http.Response, error) { return d.post(fmt.Sprint(prefix, i, "/", verb), "") })
}

func (d dock) createVolume(name string, labels map[string]string) (*http.Response, error) {
	body, err := json.Marshal(map[string]any{"Name": name, "Labels": labels})
	if err != nil {
		return nil, err
	}
	return d.api.Post("http://docker/volumes/create", "application/json", strings.NewReader(string(body)))
}

// expect returns a function that waits for the engine's nth event of a kind from now on, and gives its time.
func (d dock) expect(n int, kind, action string) (wait func() time.Time) {
	filters := url.QueryEscape(fmt.Sprintf(`{"type": [%q], "event": [%q]}`, kind, action))
	response, err := d.api.Get("http://docker/events?filters=" + filters)
	rig.Must(d, err)
	d.Cleanup(func() { _ = response.Body.Close() })
	return func() time.Time {
		events := json.NewDecoder(response.Body)
		var event struct{ TimeNano int64 }
		for range n {
			rig.Must(d, events.Decode(&event))
		}
		return time.Unix(0, event.TimeNano)
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// Both times of the hold count from the start of the process.
func BenchmarkStubbornFleetAgainstBareCalls(b *testing.B) {
	const size, grace, rounds = 90, 3 * time.Second, 3
	d := newDock(b)
	d.start("box-", size, stubborn)
	// A marker's size, since Docker stores and returns the labels.
	labels := map[string]string{"padding": strings.Repeat("x", 400)}
	made := 0
	volumes := func(concurrency int) func() time.Duration {
		return func() time.Duration {
			made++
			return timed(func() {
				each(b, size, concurrency, func(i int) (*http.Response, error) { return d.createVolume(fmt.Sprint("bare-", made, "-", i), labels) })
			})
		}
	}
	kills := func() time.Duration {
		d.run("docker", "volume", "prune", "--force")
		d.callEach("box-", size, 4, "start")
		defer d.callEach("box-", size, 4, "start")
		return timed(func() { d.callEach("box-", size, 16, "kill") })
	}
	var stopped time.Duration
	markers := func() time.Duration {
		lastMarker := d.expect(size, "volume", "create")
		began := time.Now()
		d.run("sandhold", "hold", "--target", "docker", "--match", "stubborn=yes", "--reason", "bench", "--grace", grace.String(),
			"--hold-id", fmt.Sprint("H", made), "--state", fmt.Sprint("state-", made, ".db"))
		stopped = time.Since(began) - grace
		return lastMarker().Sub(began)
	}
	took := race(rounds, kills, markers, func() time.Duration { return stopped }, volumes(4), volumes(16), volumes(size))
	figure("hold 90 stubborn containers: to the last marker / bare volume calls", took[1].median(), min(took[3].median(), took[4].median(), took[5].median()), "ms")
	figure("the same: to the last stop, less one grace period / bare kills", took[2].median(), took[0].median(), "ms")
}

func BenchmarkEscapeDuringStopsAgainstIdle(b *testing.B) {
	const stops, rounds = 33, 15
	d := newDock(b)
	d.start("slow-", stops, stubborn)
	d.engine.Create(b, "held")
	const held = "sandboxes:\n  held: {target: docker, holds: {H1: {reason: bench}}}\n"
	d.write("sandboxes.yaml", held, "", 0)
	d.watch()
	idle := race(rounds, d.escape("held", "wait"))[0]

	allSignalled := d.expect(stops, "container", "kill")
	d.write("sandboxes.yaml", held, "  slow-%d: {target: docker, gracePeriod: 30s, holds: {H2: {reason: bench}}}\n", stops)
	allSignalled()
	busy := race(rounds, d.escape("held", "wait"))[0]
	if !d.engine.Running(b, "slow-0") {
		b.Fatal("the graceful stops ended before the last round")
	}
	figure("outside start to stopped: during 33 graceful stops / idle", busy.median(), idle.median(), "ms")
}

// The first release left three volumes for each closed hold. An apply tidies for a limited time, so it takes several.
func BenchmarkTidyingAfterAnUpgrade(b *testing.B) {
	const holds, fewEnough = 10_000, 100
	d := newDock(b)
	driver := d.engine.Open(b)
	defer driver.Close()
	var marking errgroup.Group
	marking.SetLimit(8)
	for i := range 3 * holds {
		sb := containerrig.Gone(i / 3)
		record := schema.Record{Name: sb.Name, Hold: schema.Hold{ID: fmt.Sprint("h-", i/3), State: schema.HoldState(i % 3)}}
		marking.Go(func() error { return driver.Mark(b.Context(), sb, []schema.Record{record}) })
	}
	rig.Must(b, marking.Wait())
	d.write("sandboxes.yaml", "sandboxes: {box: {target: docker}}", "", 0)
	d.engine.Create(b, "box")

	var took time.Duration
	for applies, volumes := 1, 3*holds; volumes >= fewEnough; applies++ {
		took += d.timing("sandhold", "apply", "--auto-approve")()
		before := volumes
		volumes = len(d.engine.Volumes(b))
		fmt.Printf("10,000 closed holds of the first release: %d volumes after apply %d, and %s in all\n", volumes, applies, took.Round(time.Second))
		if volumes == before {
			b.Fatal("that apply tidied nothing")
		}
	}
}

// Each past hold is of a container that is gone, and is known only by its marker. The volumes
// do not have sandhold's own names, so the apply spends no time on tidying them.
func BenchmarkManyPastHoldsAgainstFew(b *testing.B) {
	firstApply := func(holds int) (apply, holdBeside time.Duration) {
		d := newDock(b)
		each(b, holds, 8, func(i int) (*http.Response, error) {
			record := schema.Record{Name: fmt.Sprint("gone-", i), NativeID: fmt.Sprintf("%064x", i), Hold: schema.Hold{ID: "H1", State: schema.Closed}}
			marker, err := drivers.EncodeMarker(record)
			if err != nil {
				return nil, err
			}
			return d.createVolume(fmt.Sprint("sandhold-hold-H1-closed-", i), map[string]string{
				"io.github.sandhold.marker": marker, "io.github.sandhold.name": record.Name, "io.github.sandhold.container": record.NativeID,
			})
		})
		d.start("box-", 1, "")
		hold := d.holding(d.victims(1))
		rig.Must(b, os.WriteFile(filepath.Join(d.dir, "sandboxes.yaml"), []byte("sandboxes: {box-0: {target: docker, holds: {H2: {reason: bench}}}}"), 0o600))

		stopped := d.expect(1, "container", "die")
		applying := d.command("sandhold", "apply", "--auto-approve")
		began := time.Now()
		rig.Must(b, applying.Start())
		fmt.Printf("beside %d past holds, the first apply's stop came after %s\n", holds, stopped().Sub(began).Round(time.Millisecond))
		holdBeside = hold()
		rig.Must(b, applying.Wait())
		return time.Since(began), holdBeside
	}
	fewApply, fewHold := firstApply(1000)
	manyApply, manyHold := firstApply(10_000)
	figure("first apply: 10,000 past holds / 1,000", milliseconds(manyApply), milliseconds(fewApply), "ms")
	figure("a hold beside it: 10,000 past holds / 1,000", milliseconds(manyHold), milliseconds(fewHold), "ms")
}
