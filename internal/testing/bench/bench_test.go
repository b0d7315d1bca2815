//go:build e2e

// Package bench times the sandhold binary beside its peers and floors. Run: make bench.
package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// desk is a folder in which programs run against one engine.
type desk struct {
	*testing.B
	dir string
	env []string
}

func newDesk(b *testing.B, env []string) desk {
	b.Helper()
	dir := rig.Dir(b)
	return desk{b, dir, append(rig.Env(b, env...), "HOME="+dir)}
}

// write makes a file of a head, and n copies of a line with its number filled in.
func (d desk) write(name, head, line string, n int) {
	text := bytes.NewBufferString(head)
	for i := range n {
		fmt.Fprintf(text, line, i)
	}
	rig.Must(d, os.WriteFile(filepath.Join(d.dir, name), text.Bytes(), 0o600))
}

func (d desk) command(argv ...string) *exec.Cmd {
	if argv[0] == "sandhold" {
		argv = slices.Concat([]string{rig.Tool(d, "bench/sandhold")}, argv[1:])
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = d.dir, d.env
	return cmd
}

func (d desk) run(argv ...string) string {
	d.Helper()
	output, err := d.command(argv...).CombinedOutput()
	if err != nil {
		d.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, output[max(0, len(output)-2000):])
	}
	return strings.TrimSpace(string(output))
}

// timing returns a contender that is one run of a program.
func (d desk) timing(argv ...string) func() time.Duration {
	return func() time.Duration { return timed(func() { d.run(argv...) }) }
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

// sample is what one contender took, sorted.
type sample []time.Duration

func (s sample) percentile(p int) float64 { return s[(len(s)*p-1)/100].Seconds() * 1000 }
func (s sample) median() float64          { return s.percentile(50) }

// race runs the contenders in turns, so that drift in the machine's speed hits all alike.
func race(rounds int, contenders ...func() time.Duration) []sample {
	samples := make([]sample, len(contenders))
	for range rounds {
		for i, contender := range contenders {
			samples[i] = append(samples[i], contender())
		}
	}
	for _, s := range samples {
		slices.Sort(s)
	}
	return samples
}

// figure prints one line: what was measured, its two values, and the first over the second.
func figure(what string, a, b float64, unit string) {
	fmt.Printf("%-72s %9.1f / %9.1f %-3s = %7.2f\n", what, a, b, unit, a/b)
}

// each makes n requests, so many at a time.
func each(b *testing.B, n, concurrency int, request func(i int) (*http.Response, error)) {
	b.Helper()
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i := range n {
		group.Go(func() error {
			response, err := request(i)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if response.StatusCode >= http.StatusBadRequest {
				return fmt.Errorf("%s: %s", response.Status, body)
			}
			return err
		})
	}
	rig.Must(b, group.Wait())
}
