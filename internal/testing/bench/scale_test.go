//go:build e2e

package bench

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

const listed = `{"Id":"%064[1]x","Names":["/box-%[1]d"],"Image":"agent:1","ImageID":"sha256:%064[2]x","Command":"/bin/agent","Created":1,` +
	`"Ports":[],"Labels":{"team":"ml"},"State":"running","Status":"Up 1 hour","HostConfig":{"NetworkMode":"none"},` +
	`"NetworkSettings":{"Networks":{"none":{"NetworkID":"%064[2]x","EndpointID":"%064[1]x"}}},"Mounts":[]},`

// listing serves a Docker engine's two lists from memory, since no real one runs this many here.
func listing(b *testing.B, containers int) (host string) {
	b.Helper()
	var list []byte
	for i := range containers {
		list = fmt.Appendf(list, listed, i, 1)
	}
	list = fmt.Appendf(nil, "[%s]", bytes.TrimSuffix(list, []byte(",")))
	socket := filepath.Join(rig.Dir(b), "docker.sock")
	listener, err := net.Listen("unix", socket)
	rig.Must(b, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Api-Version", "1.41"); strings.HasSuffix(r.URL.Path, "/containers/json") {
			_, _ = w.Write(list)
		} else {
			_, _ = w.Write([]byte("{}"))
		}
	})}
	go server.Serve(listener) //nolint:errcheck // It ends by being closed.
	b.Cleanup(func() { _ = server.Close() })
	return "unix://" + socket
}

// peakOf runs sandhold, and returns the most that it had resident, in MiB. It goes through
// time, since a child of this process would start with this one's peak.
func (d desk) peakOf(args ...string) float64 {
	measured := []string{"time", "--quiet", "--format", "%M", "sh", "-c", `exec "$0" "$@" >output.txt`, rig.Tool(d, "bench/sandhold")}
	kib, err := strconv.ParseFloat(d.run(append(measured, args...)...), 64)
	rig.Must(d, err)
	return kib / 1024
}

func BenchmarkLargeFleetAgainstSmall(b *testing.B) {
	peak := map[int]float64{}
	plan := func(size int) func() time.Duration {
		d := newDesk(b, []string{"DOCKER_HOST=" + listing(b, size)})
		d.write("sandboxes.yaml", "sandboxes:\n", "  box-%d:\n    target: docker\n    mode: Running\n    labels: {team: ml}\n", size)
		d.run("sandhold", "apply", "--auto-approve")
		return func() time.Duration {
			return timed(func() { peak[size] = max(peak[size], d.peakOf("plan", "--detailed-exitcode")) })
		}
	}
	took := race(7, plan(100_000), plan(10_000))
	figure("load and plan: 100,000 sandboxes / 10,000", took[0].median(), took[1].median(), "ms")
	figure("peak memory: 100,000 sandboxes / 10,000", peak[100_000], peak[10_000], "MiB")
}
