//go:build e2e

package examples_test

import (
	"fmt"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

// The README of Alertmanager has these blocks after setUpDocker and runWatch.
const (
	runAlertmanager = runWatch + 1 + iota
	fireAlert
)

// awaitOutput runs a script until it prints what is wanted.
func (s site) awaitOutput(want, script string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if got := s.run(script); got != want {
			return fmt.Errorf("%s prints %q, want %q", script, got, want)
		}
		return nil
	})
}

func (s site) awaitAlerts(outcome string, atLeast int) {
	s.t.Helper()
	s.awaitOutput("1", fmt.Sprintf(`curl -sS 127.0.0.1:9099/metrics | awk '/^sandhold_alerts_total.*"%s"/ { print ($2 >= %d) }'`, outcome, atLeast))
}

func TestAlertmanagerHoldsAContainer(t *testing.T) {
	if !rig.Chosen(schema.Docker) {
		t.Skip("ENGINE does not list docker")
	}
	s := newSite(t, "alertmanager", containerrig.Docker(t))
	s.env["PATH"] = rig.Tool(t, "prometheus/usr/bin") + ":" + s.env["PATH"]
	// Debian's build reads its templates from /usr/share. This mount is in the test's own namespace.
	s.run("mount -t overlay -o lowerdir=" + rig.Tool(t, "prometheus/usr/share") + ":/usr/share overlay /usr/share")
	t.Cleanup(func() { _, _ = rig.Command(nil, "", "umount", "--lazy", "/usr/share") })
	const (
		fire    = "amtool --alertmanager.url http://127.0.0.1:9093 alert add Storm action=hold "
		reload  = "curl -sS --fail -X POST 127.0.0.1:9093/-/reload"
		running = "docker ps --format '{{.Names}}' | sort | xargs"
		holds   = `sandhold history -o json | jq -r '.events[] | select(.action == "hold") | .address + " " + .reason + " " + .actor'`
		oneHold = "docker/agent CryptoMiner alertmanager"
	)
	s.run(s.blocks[setUpDocker])
	t.Cleanup(func() {
		_, _ = rig.Command(s.engine.Env(), "", "sh", "-c", "docker ps --all --quiet | xargs docker rm --force")
	})
	watch := s.serve(runWatch, "127.0.0.1:7070")
	s.serve(runAlertmanager, "127.0.0.1:9093")

	t.Log("One alert holds one sandbox, and one that did not opt in is untouched.")
	s.run(fire + "sandbox=database")
	s.awaitAlerts("not_opted_in", 1)
	s.run(fire + `sandbox=database --start 2020-01-01T00:00:00Z --end "$(date --utc +%FT%T.%3NZ)"`) // It would share the repeats below.
	s.run(s.blocks[fireAlert])
	s.awaitOutput("database", running)
	s.awaitOutput(oneHold, holds)

	t.Log("10,000 repeats make one hold.")
	s.edit("alertmanager.yml", "group_interval: 1m\n", "group_interval: 1ms\n")
	s.edit("alertmanager.yml", "repeat_interval: 5m", "repeat_interval: 1ms")
	// Twenty copies of the webhook get there sooner than one.
	s.run(`webhook=$(sed -n '/- url:/,$p' alertmanager.yml); for _ in {1..19}; do echo "$webhook"; done >>alertmanager.yml; ` + reload)
	s.awaitAlerts("repeat", 10_000)
	s.awaitOutput(oneHold, holds)
	s.edit("alertmanager.yml", "group_interval: 1ms", "group_interval: 500ms")
	s.run(reload)

	t.Log("A repeat after the release holds nothing, not even through a new watcher with an empty state.")
	s.run(`sandhold release docker/agent --hold-id "$(sandhold status docker/agent -o json | jq -r '.sandboxes[0].holds[0].id')"`)
	s.run("sandhold resume docker/agent")
	watch.Stop()
	s.run("rm -r ~/.local/state/sandhold/state.db*")
	s.blocks[runWatch] += " 2>watch.log"
	s.serve(runWatch, "127.0.0.1:7070")
	s.awaitAlerts("repeat", 2)
	s.awaitOutput("agent database", running)

	t.Log("A storm stops at the limit of 3, in which the first hold still counts, and says so.")
	s.run(`for n in 1 2 3 4 5; do
		id=$(docker run --detach --name storm$n --network none --label role=agent --stop-timeout 0 "$IMAGE" sleep 600)
		` + fire + `container_id=${id:0:12}
	done`)
	s.awaitAlerts("held", 2)
	s.awaitOutput("3", "grep outcome=over_limit watch.log | grep -o 'sandbox=[^ ]*' | sort -u | wc -l || true")
	s.awaitOutput("3", "docker ps --quiet --filter name=storm | wc -l")
	s.awaitOutput("3", holds+" | wc -l")
}

func TestTheShippedAlertRulesPassTheirTests(t *testing.T) {
	env := machine(t).with(vars{"PROMTOOL": rig.Tool(t, "prometheus/usr/bin/promtool")})
	mustBash(t, "../deploy/prometheus", env, `"$PROMTOOL" check rules rules.yaml; "$PROMTOOL" test rules rules_test.yaml`)
}
