//go:build e2e

package bench

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
)

const fleet = 100

// dock is a desk with a Docker engine.
type dock struct {
	desk
	engine *containerrig.Engine
	api    *http.Client
}

func newDock(b *testing.B) dock {
	b.Helper()
	engine := containerrig.Docker(b)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", engine.Socket)
	}
	return dock{newDesk(b, engine.Env()), engine, &http.Client{Transport: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 64}}}
}

func (d dock) post(path, body string) (*http.Response, error) {
	return d.api.Post("http://docker/containers/"+path, "application/json", strings.NewReader(body))
}

// composeFleet starts the containers box-0 and up, and declares them in a file for each mode.
func (d dock) composeFleet() {
	d.write("compose.yaml", "name: fleet\nservices:\n", "  box-%[1]d: {container_name: box-%[1]d, network_mode: none, image: '"+containerrig.Image+"'}\n", fleet)
	for _, mode := range []string{"Running", "Suspended"} {
		d.write(mode+".yaml", "sandboxes:\n", "  box-%d: {target: docker, mode: "+mode+"}\n", fleet)
	}
	d.run("docker", "compose", "up", "--detach")
}

const tofuFleet = `
terraform {
  required_providers { docker = { source = "registry.terraform.io/hashicorp/docker" } }
}
resource "docker_container" "box" {
  count        = %d
  name         = "box-${count.index}"
  image        = %q
  network_mode = "none"
}
`

func BenchmarkPlanAgainstTofu(b *testing.B) {
	d := newDock(b)
	tofu := rig.Tool(b, "tofu/bin/tofu")
	d.write("main.tf", fmt.Sprintf(tofuFleet, fleet, d.engine.Client(b, "image", "inspect", "--format", "{{.Id}}", containerrig.Image)), "", 0)
	d.write("sandboxes.yaml", "sandboxes:\n", "  box-%d: {target: docker, mode: Running}\n", fleet)
	d.run(tofu, "init", "-plugin-dir", filepath.Join(filepath.Dir(tofu), "../plugins"))
	d.run(tofu, "apply", "-auto-approve")
	d.run("sandhold", "apply", "--auto-approve")
	took := race(9, d.timing(tofu, "plan", "-detailed-exitcode"), d.timing("sandhold", "plan", "--detailed-exitcode"))
	figure("no-op plan, 100 containers: tofu plan / sandhold", took[0].median(), took[1].median(), "ms")
}

func BenchmarkPlanAgainstCompose(b *testing.B) {
	d := newDock(b)
	d.composeFleet()
	d.run("sandhold", "apply", "--auto-approve", "-f", "Running.yaml")
	took := race(41,
		d.timing("sandhold", "plan", "--detailed-exitcode", "-f", "Running.yaml"),
		d.timing("docker", "compose", "--dry-run", "up", "--detach"),
		d.timing("curl", "--fail", "--unix-socket", d.engine.Socket, "http://docker/containers/json?all=1"))
	figure("no-op plan, 100 containers: compose --dry-run up / sandhold", took[1].median(), took[0].median(), "ms")
	figure("no-op plan, 100 containers: sandhold / one list by curl", took[0].median(), took[2].median(), "ms")
}

func BenchmarkTransitionsAgainstBareCalls(b *testing.B) {
	d := newDock(b)
	d.composeFleet()
	apply := func(mode string) func() time.Duration {
		return d.timing("sandhold", "apply", "--auto-approve", "-f", mode+".yaml")
	}
	bare := func(verb string, concurrency int) func() time.Duration {
		return func() time.Duration {
			return timed(func() {
				each(b, fleet, concurrency, func(i int) (*http.Response, error) { return d.post(fmt.Sprintf("box-%d/%s", i, verb), "") })
			})
		}
	}
	took := race(3, apply("Suspended"), apply("Running"), d.timing("docker", "compose", "stop"), d.timing("docker", "compose", "start"),
		bare("stop", 4), bare("start", 2), bare("stop", 16), bare("start", 4), bare("stop", 64), bare("start", 16))
	best := func(at ...int) (medians []float64) {
		for _, i := range at {
			medians = append(medians, took[i].median())
		}
		return medians
	}
	figure("suspend 100 containers: sandhold / bare calls at their best", took[0].median(), slices.Min(best(4, 6, 8)), "ms")
	figure("resume 100 containers: sandhold / bare calls at their best", took[1].median(), slices.Min(best(5, 7, 9)), "ms")
	figure("resume 100 containers: compose start / sandhold", took[3].median(), took[1].median(), "ms")
}

func BenchmarkIdleHoldAgainstKill(b *testing.B) {
	holdAgainstKill(newDock(b), "idle", func() (stop func()) { return func() {} })
}

func BenchmarkBusyHoldAgainstKill(b *testing.B) {
	d := newDock(b)
	holdAgainstKill(d, "busy", d.keepApplying)
}

func holdAgainstKill(d dock, condition string, beside func() (stop func())) {
	const rounds = 31
	d.composeFleet()
	next := d.victims(2 * rounds)
	d.run("sandhold", "apply", "--auto-approve", "-f", "Suspended.yaml")
	kill := func() time.Duration { return d.timing("docker", "kill", strings.TrimPrefix(next(), "docker/"))() }
	stop := beside()
	took := race(rounds, d.holding(next), kill)
	stop()
	figure("hold --grace 0 to confirmed stop, "+condition+": sandhold / docker kill", took[0].median(), took[1].median(), "ms")
}

// keepApplying resumes and suspends the fleet, over and over.
func (d dock) keepApplying() (stop func()) {
	ctx, cancel := context.WithCancel(d.Context())
	done := make(chan error)
	go func() {
		var err error
		for i := 0; ctx.Err() == nil && err == nil; i++ {
			err = d.command("sandhold", "apply", "--auto-approve", "-f", []string{"Running.yaml", "Suspended.yaml"}[i%2]).Run()
		}
		done <- err
	}()
	time.Sleep(time.Second)
	return func() {
		cancel()
		rig.Must(d, <-done)
	}
}
