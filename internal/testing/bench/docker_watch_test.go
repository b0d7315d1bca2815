//go:build e2e

package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
)

func (d dock) watch() *rig.Server {
	server := rig.Serve(d, d.env, rig.Tool(d, "bench/sandhold"), "watch", "-f", filepath.Join(d.dir, "sandboxes.yaml"))
	time.Sleep(5 * time.Second)
	return server
}

func (d dock) call(path string) {
	each(d.B, 1, 1, func(int) (*http.Response, error) { return d.post(path, "") })
}

// escape returns a contender that starts a container, and then times some calls on it.
func (d dock) escape(name string, then ...string) func() time.Duration {
	return func() time.Duration {
		time.Sleep(300 * time.Millisecond)
		d.call(name + "/start")
		return timed(func() {
			for _, verb := range then {
				d.call(name + "/" + verb)
			}
		})
	}
}

// Both are timed from the start's reply until the engine says that the container has stopped.
func BenchmarkWatchAgainstKill(b *testing.B) {
	d := newDock(b)
	d.engine.Create(b, "held")
	d.engine.Create(b, "free")
	d.call("free/kill")
	d.write("sandboxes.yaml", "sandboxes: {held: {target: docker, holds: {H1: {reason: bench}}}}", "", 0)
	d.watch()
	took := race(200, d.escape("held", "wait"), d.escape("free", "kill", "wait"))
	for _, p := range []int{50, 99} {
		figure(fmt.Sprintf("outside start to stopped, p%d: under watch / bare kill", p), took[0].percentile(p), took[1].percentile(p), "ms")
	}
}

func BenchmarkIdleWatchAgainstACore(b *testing.B) {
	d := newDock(b)
	each(b, 1000, 4, func(i int) (*http.Response, error) {
		return d.post(fmt.Sprint("create?name=box-", i), `{"Image": "`+containerrig.Image+`", "HostConfig": {"NetworkMode": "none"}}`)
	})
	d.write("sandboxes.yaml", "sandboxes:\n", "  box-%d: {target: docker, mode: Suspended}\n", 1000)
	watcher := d.watch()
	const span = 3 * time.Minute
	before := cpuTime(b, watcher.Pid)
	time.Sleep(span)
	figure("idle watch of 1,000 containers for 3 min: CPU time / 1% of a core", cpuTime(b, watcher.Pid)-before, span.Seconds()*10, "ms")
}

// cpuTime returns what a process has used so far, in milliseconds.
func cpuTime(b *testing.B, pid int) float64 {
	b.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	rig.Must(b, err)
	ticks := 0
	for _, field := range strings.Fields(string(stat))[13:15] { // User and system time, in hundredths of a second.
		n, err := strconv.Atoi(field)
		rig.Must(b, err)
		ticks += n
	}
	return float64(ticks) * 10
}
