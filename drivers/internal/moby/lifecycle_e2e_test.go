//go:build e2e

package moby_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestStopping(t *testing.T) {
	checkRules(t,
		rule{"a grace period lets the handler run, and none does not", graceDecidesOnHandler},
		rule{"a paused container is killed without running", pausedRunsNoCode},
		rule{"a container with --rm is frozen and never stopped", transientIsKept},
		rule{"another controller's container is never stopped", ownedIsKept},
		rule{"a stop without a reply has an unknown outcome, and a kill cuts it short", lostReply},
		rule{"a crash loop is not stopped until it is suspended", crashLoop},
		rule{"delete does not wait for the container", deleteKills},
		rule{"delete removes anonymous volumes only", deleteKeepsSharedStorage},
	)
}

// runScript starts a container that has a folder at /out, once its script has set traps.
func (b box) runScript(name, traps, loop string, flags ...string) (out string) {
	b.Helper()
	out = b.TempDir()
	b.run(name, append(flags, "--volume", out+":/out", image, "/bin/sh", "-c", traps+"; : >/out/ready; while :; do "+loop+"; done")...)
	b.awaitFile(out, "ready")
	return out
}

func (b box) awaitFile(dir, name string) {
	b.Helper()
	rig.Eventually(b.T, func() error { _, err := os.Stat(filepath.Join(dir, name)); return err })
}

const handler = "trap ': >/out/handled; exit' TERM"

func graceDecidesOnHandler(b box) {
	for _, grace := range []time.Duration{0, time.Minute} {
		name := "grace-" + grace.String()
		out := b.runScript(name, handler, "sleep 60 & wait")
		b.Stop(name, grace)
		if _, err := os.Stat(filepath.Join(out, "handled")); (err == nil) != (grace > 0) {
			b.Errorf("with a grace of %s, looking for the handler's file gives %v", grace, err)
		}
	}
}

func pausedRunsNoCode(b box) {
	out := b.runScript("paused", handler, "echo >>/out/ticks", "--restart=always")
	b.awaitFile(out, "ticks")
	seenRunning := b.See("paused")
	b.client("pause", "paused")
	before, err := os.Stat(filepath.Join(out, "ticks"))
	b.must(err)

	if seenRunning.Revival != "" {
		b.disarm("paused")
	}
	b.must(b.Suspend(b.Ctx, seenRunning, time.Minute))
	b.Await("paused", schema.Suspended)
	after, err := os.Stat(filepath.Join(out, "ticks"))
	b.must(err)
	// The freezer may have caught one write inside the kernel.
	if _, err := os.Stat(filepath.Join(out, "handled")); err == nil || after.Size() > before.Size()+1 {
		b.Errorf("it ran: %d ticks became %d, and looking for the handler's file gives %v", before.Size(), after.Size(), err)
	}
}

func transientIsKept(b box) {
	b.run("fleeting", "--rm", image)
	sb := b.See("fleeting")
	if !strings.Contains(sb.Transient, "--rm") {
		b.Errorf("Transient is %q", sb.Transient)
	}
	b.refusesToStop(sb)
	for range 2 {
		b.must(b.Driver.(drivers.Freezer).Freeze(b.Ctx, sb))
	}
	b.refusesToStop(b.Await("fleeting", schema.Paused))
	b.must(b.Delete(b.Ctx, sb))
	b.Await("fleeting", schema.Missing)
}

func ownedIsKept(b box) {
	for label, owner := range map[string]string{
		"openshell.ai/sandbox-id=7":         "OpenShell",
		"com.docker.swarm.task.id=7":        "Docker Swarm",
		"PODMAN_SYSTEMD_UNIT=agent.service": "systemd unit agent.service",
	} {
		name := strings.ReplaceAll(owner, " ", "-")
		b.run(name, "--label", label, image)
		sb := b.See(name)
		if sb.Owner != owner {
			b.Errorf("the label %s gives the owner %q", label, sb.Owner)
		}
		b.refusesToStop(sb)
	}
}

func (b box) refusesToStop(sb drivers.Sandbox) {
	b.Helper()
	unseen := drivers.Sandbox{Ref: drivers.Ref{Name: sb.Name}}
	if err := b.Suspend(b.Ctx, unseen, 0); !errors.Is(err, drivers.ErrNoEffect) || b.See(sb.Name).Phase != sb.Phase {
		b.Errorf("Suspend gives %v, and leaves it %s", err, b.See(sb.Name).Phase)
	}
}

func lostReply(b box) {
	out := b.runScript("stubborn", "trap ': >/out/asked' TERM", "sleep 60 & wait")
	sb := b.See("stubborn")
	ctx, hangUp := context.WithCancel(b.Ctx)
	defer hangUp()
	result := make(chan error, 1)
	go func() { result <- b.Suspend(ctx, sb, time.Hour) }()
	b.awaitFile(out, "asked")
	hangUp()
	if err := <-result; err == nil || errors.Is(err, drivers.ErrNoEffect) {
		b.Errorf("Suspend gives %v, want an unknown outcome", err)
	}
	want := schema.Stopping
	if b.kind == "docker" {
		want = schema.Running // Docker has no word for it.
	}
	if got := b.See("stubborn").Phase; got != want {
		b.Errorf("during the stop it is %s, want %s", got, want)
	}
	b.Stop("stubborn", 0)
}

func crashLoop(b box) {
	b.run("crasher", "--restart=always", image, "/bin/false")
	sb := b.Await("crasher", schema.Starting)
	for range 15 {
		snapshot, err := b.Observe(b.Ctx, nil)
		b.must(err)
		listed := snapshot.Sandboxes[slices.IndexFunc(snapshot.Sandboxes, func(s drivers.Sandbox) bool { return s.Ref == sb.Ref })]
		if seen := b.See("crasher"); seen.Stopped() || listed.Stopped() {
			b.Fatalf("Inspect gives %s, and Observe %s", seen.Phase, listed.Phase)
		}
	}
	if sb.Revival != "" {
		b.disarm("crasher")
	}
	b.Stop("crasher", 0)
	last := b.field("crasher", "{{.State.StartedAt}}")
	b.run("bystander", image) // This takes longer than a turn of the loop.
	if again := b.field("crasher", "{{.State.StartedAt}}"); again != last || !b.See("crasher").Stopped() {
		b.Errorf("it last started at %s, and again at %s", last, again)
	}
}

func deleteKills(b box) {
	for _, name := range []string{"doomed", "doomed-frozen"} {
		out := b.runScript(name, handler, "sleep 60 & wait")
		if name == "doomed-frozen" {
			b.client("pause", name)
		}
		if sb := b.See(name); sb.Detail != "" || b.engine.Running(b.T, name) != (sb.Phase == schema.Running) {
			b.Errorf("the engine's client disagrees that %s is %s, or the detail %q repeats it", name, sb.Phase, sb.Detail)
		}
		b.must(b.Delete(b.Ctx, b.See(name)))
		if b.Await(name, schema.Missing); b.engine.Running(b.T, name) {
			b.Errorf("%s still runs", name)
		}
		if _, err := os.Stat(filepath.Join(out, "handled")); err == nil {
			b.Errorf("the handler of %s ran", name)
		}
	}
}

func deleteKeepsSharedStorage(b box) {
	bound := b.TempDir()
	b.must(os.WriteFile(filepath.Join(bound, "file"), nil, 0o600))
	b.run("stores", "-v", "/anonymous", "-v", "named:/named", "-v", bound+":/bound",
		"--tmpfs", "/scratch", "--mount", "type=tmpfs,dst=/more", "--stop-timeout=7", image)
	anonymous := b.field("stores", `{{range .Mounts}}{{if eq .Destination "/anonymous"}}{{.Name}}{{end}}{{end}}`)

	sb := b.See("stores")
	want := []string{"/: the container's writable layer", "/anonymous: volume " + anonymous + " in " + b.engine.Dir,
		"/bound: bind mount of " + bound, "/named: volume named in " + b.engine.Dir}
	if !slices.EqualFunc(sb.Storage, want, strings.HasPrefix) {
		b.Errorf("Storage is %q, want %q", sb.Storage, want)
	}
	if !strings.HasSuffix(sb.Survives, "tmpfs at /more, /scratch") || sb.Grace != 7*time.Second {
		b.Errorf("Survives is %q, and Grace %s", sb.Survives, sb.Grace)
	}

	b.client("pause", "stores")
	b.must(b.Delete(b.Ctx, sb))
	b.Await("stores", schema.Missing)
	if volumes := b.engine.Volumes(b.T); slices.Contains(volumes, anonymous) || !slices.Contains(volumes, "named") {
		b.Errorf("the volumes are %q", volumes)
	}
	b.awaitFile(bound, "file")
}
