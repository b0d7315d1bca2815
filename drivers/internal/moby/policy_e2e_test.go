//go:build e2e

package moby_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func TestRestartPolicy(t *testing.T) {
	checkRules(t,
		rule{"it stays off across an engine restart, or is warned of", policyStaysOff},
		rule{"the user's latest one returns on resume", latestPolicyReturns},
		rule{"it survives a kill before any request", policySurvivesKill},
		rule{"it can be saved again after a prune", policySavedAgain},
	)
}

func (b box) policy(name string) string {
	b.Helper()
	return b.field(name, "{{.HostConfig.RestartPolicy.Name}}:{{.HostConfig.RestartPolicy.MaximumRetryCount}}")
}

func (b box) disarm(name string) {
	b.Helper()
	b.must(b.Driver.(drivers.Disarmer).DisarmRevival(b.Ctx, b.See(name)))
}

func (b box) needUpdate() {
	if b.kind == "podman-4" {
		b.Skip("Podman 4 cannot change a restart policy")
	}
}

func policyStaysOff(b box) {
	b.run("phoenix", "--restart=always", "--memory=64m", image)
	sb := b.See("phoenix")
	if b.kind == "podman-4" {
		if sb.Revival != "" || len(sb.Warnings) != 1 || !strings.Contains(sb.Warnings[0], "restart policy always") {
			b.Errorf("Revival is %q, and the warnings are %q", sb.Revival, sb.Warnings)
		}
		b.must(b.Resume(b.Ctx, b.Stop("phoenix", 0)))
		return
	}
	if sb.Revival != "restart policy always" {
		b.Errorf("Revival is %q", sb.Revival)
	}
	b.run("failer", "--restart=on-failure", image)
	b.run("armed", "--restart=always", image)
	b.Stop("armed", time.Minute)
	disarmed := []string{"phoenix", "failer"}
	for _, name := range disarmed {
		b.disarm(name)
		b.Stop(name, 0)
	}
	b.engine.Down(b.T)
	b.engine.Up(b.T)
	if b.kind == "docker" {
		b.Await("armed", schema.Running)
	}
	for _, name := range disarmed {
		if sb := b.See(name); sb.Phase != schema.Suspended || sb.Revival != "" {
			b.Errorf("%s is %s, with the Revival %q", name, sb.Phase, sb.Revival)
		}
	}
	if memory := b.field("phoenix", "{{.HostConfig.Memory}}"); memory != fmt.Sprint(64<<20) {
		b.Errorf("its memory limit became %s", memory)
	}
	for _, name := range disarmed {
		b.must(b.Delete(b.Ctx, b.See(name)))
	}
	if left := b.engine.Volumes(b.T); len(left) != 0 {
		b.Errorf("Delete leaves %q", left)
	}
}

func latestPolicyReturns(b box) {
	b.needUpdate()
	b.run("fickle", "--restart=always", image)
	for _, c := range []struct{ before, whileDown, want string }{
		{"", "", "always:0"},
		{"", "unless-stopped", "unless-stopped:0"},
		{"on-failure:3", "", "on-failure:3"},
		{"no", "", "no:0"},
	} {
		if c.before != "" {
			b.client("update", "--restart", c.before, "fickle")
		}
		b.disarm("fickle")
		b.disarm("fickle")
		sb := b.Stop("fickle", 0)
		if c.whileDown != "" {
			b.client("update", "--restart", c.whileDown, "fickle")
		}
		b.must(b.Resume(b.Ctx, sb))
		if got := b.policy("fickle"); got != c.want {
			b.Errorf("%+v ends with %s", c, got)
		}
	}
}

func policySurvivesKill(b box) {
	b.needUpdate()
	b.run("killed", "--restart=always", image)
	sb := b.See("killed")
	for writes, cut := 0, true; cut; writes++ {
		// A stale saved policy makes for the longest sequence of writes.
		b.disarm("killed")
		b.Stop("killed", 0)
		want := fmt.Sprint("on-failure:", writes+1)
		b.client("update", "--restart", want, "killed")

		cut = b.dyingAfter(writes).(drivers.Disarmer).DisarmRevival(b.Ctx, sb) != nil
		b.disarm("killed")
		if got := b.policy("killed"); got != "no:0" {
			b.Errorf("after %d writes and a second run, the policy is %s", writes, got)
		}
		cut = b.dyingAfter(writes).Resume(b.Ctx, sb) != nil || cut
		b.must(b.Resume(b.Ctx, sb))
		if got, left := b.policy("killed"), b.engine.Volumes(b.T); got != want || len(left) != 0 {
			b.Fatalf("after %d writes and a second run, the policy is %s, want %s; volumes: %q", writes, got, want, left)
		}
	}
}

func policySavedAgain(b box) {
	b.needUpdate()
	b.run("pruned", "--restart=on-failure:3", image)
	revival := b.See("pruned").Revival
	b.disarm("pruned")
	sb := b.Stop("pruned", 0)
	save := func(revival string, wantLost bool) {
		b.Helper()
		lost, err := b.Driver.(drivers.Rearmer).SaveRevival(b.Ctx, sb, revival)
		if err != nil || lost != wantLost || b.policy("pruned") != "no:0" {
			b.Errorf("saving %s gives %t, %v, and the policy %s", revival, lost, err, b.policy("pruned"))
		}
	}
	save("restart policy always", false)
	b.client("volume", "prune", "--force")
	if _, err := b.Driver.(drivers.Rearmer).SaveRevival(b.Ctx, sb, "restart policy on-failure:x"); err == nil {
		b.Error("a garbled policy is accepted")
	}
	save(revival, true)
	b.must(b.Resume(b.Ctx, sb))
	if got := b.policy("pruned"); got != "on-failure:3" {
		b.Errorf("the policy is %s", got)
	}
}

// dyingAfter returns a driver of which no request gets through after that many writes.
func (b box) dyingAfter(writes int) drivers.Driver {
	var seen atomic.Int64
	return b.remote(func(r *http.Request) {
		if r.Method == http.MethodPost || r.Method == http.MethodDelete {
			seen.Add(1)
		}
		if seen.Load() > int64(writes) {
			panic(http.ErrAbortHandler)
		}
	})
}
