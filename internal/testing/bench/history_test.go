//go:build e2e

package bench

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	_ "modernc.org/sqlite" // Registers the driver.

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

// oldState makes a state as the first release left it, with the events of 1,000 other sandboxes.
func (d desk) oldState(name string, events int) (path string) {
	path = filepath.Join(d.dir, name)
	tables, err := os.ReadFile("../../../state/migrations/001_initial.sql")
	rig.Must(d, err)
	db, err := sql.Open("sqlite", path)
	rig.Must(d, err)
	defer db.Close()
	_, err = db.Exec(string(tables)+`
		WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < ?),
		events AS (SELECT 1700000000 + i AS time, 'old-' || (i % 1000) AS name, printf('%064x', i % 1000) AS id FROM numbers)
		INSERT INTO history SELECT NULL, time, 'unix:///old.sock', name, id, 'suspend', 'done', printf(
			'{"time":"%s","address":"docker/%s","endpoint":"unix:///old.sock","nativeId":"%s","action":"suspend","reason":"its schedule","actor":"ci","outcome":"done"}',
			strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch'), name, id) FROM events;
		PRAGMA application_id = 0x53484c44; PRAGMA user_version = 1; PRAGMA journal_mode = WAL`, events)
	rig.Must(d, err)
	return path
}

// victims starts n containers, and returns a function that gives the address of the next.
func (d dock) victims(n int) (next func() string) {
	d.start("victim-", n, "")
	used := -1
	return func() string {
		used++
		return fmt.Sprint("docker/victim-", used)
	}
}

func (d dock) holding(next func() string, flags ...string) func() time.Duration {
	return func() time.Duration {
		return d.timing(append([]string{"sandhold", "hold", next(), "--reason", "bench", "--grace", "0"}, flags...)...)()
	}
}

// peakMemory returns the most that a process has had resident, in MiB.
func peakMemory(b *testing.B, pid int) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rig.Must(b, err)
	kib, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	rig.Must(b, err)
	return kib / 1024
}

func BenchmarkLongHistoryAgainstNew(b *testing.B) {
	const rounds = 9
	d := newDock(b)
	long, fresh := d.oldState("long.db", 1_000_000), filepath.Join(d.dir, "new.db")
	next := d.victims(2*rounds + 2)
	figure("hold that migrates 1,000,000 events / that creates a state",
		milliseconds(d.holding(next, "--state", long)()), milliseconds(d.holding(next, "--state", fresh)()), "ms")

	// The first history indexes the old events.
	indexing := d.command("sandhold", "history", "docker/victim-0", "--state", long)
	began := time.Now()
	rig.Must(b, indexing.Start())
	took := race(rounds, d.holding(next, "--state", long), d.holding(next, "--state", fresh))
	figure("hold while those events are indexed / on a new state", took[0].median(), took[1].median(), "ms")
	rig.Must(b, indexing.Wait())
	fmt.Printf("indexing them took %s, once\n", time.Since(began).Round(time.Second))

	for _, command := range []string{"history", "status"} {
		took = race(41, d.timing("sandhold", command, "docker/victim-0", "--state", long), d.timing("sandhold", command, "docker/victim-1", "--state", fresh))
		figure(command+" NAME: 1,000,000 events / a new state", took[0].median(), took[1].median(), "ms")
	}
	figure("peak memory of history NAME: 1,000,000 events / a new state",
		d.peakOf("history", "docker/victim-0", "--state", long), d.peakOf("history", "docker/victim-1", "--state", fresh), "MiB")
}

func BenchmarkHoldBesideReadersAgainstIdle(b *testing.B) {
	const rounds, readers = 15, 32
	d := newDock(b)
	next := d.victims(2 * rounds)
	address := "unix://" + filepath.Join(d.dir, "api.sock")
	watcher := rig.Serve(b, d.env, rig.Tool(b, "bench/sandhold"), "watch", "--holds-only", "--target", "docker",
		"--state", d.oldState("state.db", 30_000), "--listen", address)
	client, err := api.NewClient(address, api.Options{Actor: "bench"})
	rig.Must(b, err)
	pageThrough := func(ctx context.Context) error {
		for request := (&pb.HistoryRequest{PageSize: 1000}); ; {
			page, err := client.History(ctx, request)
			request.PageToken = page.GetNextPageToken()
			if request.PageToken == "" {
				return err
			}
		}
	}
	rig.Eventually(b, func() error { return pageThrough(b.Context()) })
	idle := race(rounds, d.holding(next, "--server", address))[0]
	memoryOfOne := peakMemory(b, watcher.Pid)

	ctx, stop := context.WithCancel(b.Context())
	var reading errgroup.Group
	for range readers {
		reading.Go(func() error {
			for {
				err := pageThrough(ctx)
				if ctx.Err() != nil {
					return nil
				}
				if err != nil {
					return err
				}
			}
		})
	}
	time.Sleep(5 * time.Second)
	busy := race(rounds, d.holding(next, "--server", address))[0]
	stop()
	rig.Must(b, reading.Wait())
	figure("hold through the API: beside 32 readers of 30,000 events / idle", busy.median(), idle.median(), "ms")
	figure("the watcher's peak memory: 32 readers / one", peakMemory(b, watcher.Pid), memoryOfOne, "MiB")
}
