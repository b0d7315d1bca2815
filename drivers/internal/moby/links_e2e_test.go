//go:build e2e

package moby_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestLinks(t *testing.T) {
	checkRules(t,
		rule{"a link says what the engine does", linksMatchTheEngine},
		rule{"chains are followed", chainsAreFollowed},
		rule{"a pod ties its members to its infra container", podMembers},
		rule{"a tie outlasts a rename and a removal", tiesOutlast},
		rule{"Compose's labels give the order and the exempt members", composeProject},
		rule{"an image's labels count for nothing", inheritedLabels},
	)
}

// links returns the links of the named containers, each as a line. It asks on the engine's
// machine and from afar, where the driver cannot read /proc, and the answers must agree.
func (b box) links(names ...string) []string {
	b.Helper()
	var of []drivers.Sandbox
	for _, name := range names {
		of = append(of, b.See(name))
	}
	local := b.linksBy(b.Driver, of)
	if remote := b.linksBy(b.remote(func(*http.Request) {}), of); !slices.Equal(local, remote) {
		b.Errorf("the links of %q are %q here, and %q from afar", names, local, remote)
	}
	return local
}

func (b box) linksBy(d drivers.Driver, of []drivers.Sandbox) []string {
	b.Helper()
	links, err := d.(drivers.Linker).Links(b.Ctx, of)
	b.must(err)
	var lines []string
	for _, link := range links {
		if link.Dependent.Partial || link.Needed.Partial {
			b.Errorf("an end of %+v is Partial", link)
		}
		line := link.Dependent.Name + " " + link.Cause + " " + link.Needed.Name
		if link.Needed.Phase == schema.Missing {
			line += " missing"
		}
		if link.Starts {
			line += " starts"
		}
		line += map[drivers.Loss]string{drivers.LossCutOff: " cut-off", drivers.LossKilled: " killed"}[link.Loss]
		line += map[drivers.Milestone]string{drivers.MilestoneHealthy: " healthy", drivers.MilestoneCompleted: " completed"}[link.Awaits]
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// wantLinks takes STARTS for a word that only Podman's links have.
func (b box) wantLinks(of string, want ...string) {
	b.Helper()
	starts := " starts"
	if b.kind == "docker" {
		starts = ""
	}
	for i := range want {
		want[i] = strings.Replace(want[i], " STARTS", starts, 1)
	}
	if got := b.links(strings.Fields(of)...); !slices.Equal(got, want) {
		b.Errorf("the links of %s are %q, want %q", of, got, want)
	}
}

// join starts a container with a flag that ties it to another.
func (b box) join(name, flag, value string) {
	b.Helper()
	if flag == "--network" {
		b.client("run", "--detach", "--name", name, flag, value, image)
	} else {
		b.run(name, flag, value, image)
	}
}

func linksMatchTheEngine(b box) {
	b.run("base", "--ipc=shareable", image)
	b.join("by-pid", "--pid", "container:base")
	b.join("by-network", "--network", "container:base")
	b.join("by-ipc", "--ipc", "container:base")
	b.join("by-volumes", "--volumes-from", "base")
	want := []string{"by-ipc --ipc base STARTS", "by-network --network base STARTS cut-off", "by-pid --pid base STARTS killed"}
	dependents := []string{"by-pid", "by-network", "by-ipc", "by-volumes"}
	if b.kind != "docker" {
		b.join("by-requires", "--requires", "base")
		b.join("by-uts", "--uts", "container:base")
		b.join("by-cgroup", "--cgroupns", "container:base")
		want = slices.Concat([]string{"by-cgroup --cgroupns base starts"}, want, []string{"by-requires --requires base starts", "by-uts --uts base starts"})
		dependents = append(dependents, "by-requires", "by-uts", "by-cgroup")
	}
	b.wantLinks(strings.Join(dependents, " "), want...)
	b.client("pause", "by-network")
	b.wantLinks("base", "by-network --network base STARTS cut-off", "by-pid --pid base STARTS killed")
	b.client("unpause", "by-network")

	b.Stop("base", 0)
	b.Await("by-pid", schema.Suspended)
	for _, name := range dependents {
		link := strings.Join(b.links(name), "")
		if killed := b.See(name).Stopped(); killed != strings.Contains(link, "killed") {
			b.Errorf("the link is %q, and the stop killed %s: %t", link, name, killed)
		}
	}
	for _, name := range dependents {
		link := strings.Join(b.links(name), "")
		err := b.Resume(b.Ctx, b.Stop(name, 0))
		started := !b.See("base").Stopped()
		if started != strings.Contains(link, "starts") || (err == nil) != (started || link == "") {
			b.Errorf("the link is %q, and starting %s gives %v; base started: %t", link, name, err, started)
		}
		b.Stop(name, 0)
		b.Stop("base", 0)
	}
}

func chainsAreFollowed(b box) {
	b.run("root", image)
	b.join("middle", "--pid", "container:root")
	b.join("leaf", "--pid", "container:middle")
	b.join("twig", "--network", "container:leaf")
	b.wantLinks("root", "leaf --pid root killed", "middle --pid root STARTS killed", "twig --network leaf STARTS cut-off")
	b.wantLinks("middle", "middle --pid root STARTS killed")
	if b.kind == "docker" {
		b.wantLinks("twig", "twig --network leaf cut-off")
	} else {
		b.wantLinks("twig", "leaf --pid middle starts", "middle --pid root starts killed", "twig --network leaf starts cut-off")
	}

	b.Stop("middle", 0)
	b.wantLinks("root", "leaf --pid root killed", "twig --network leaf STARTS cut-off")
	b.Stop("root", 0)
	b.Await("leaf", schema.Suspended)
	b.wantLinks("root")
}

func podMembers(b box) {
	if b.kind == "docker" {
		b.Skip("Docker has no pods")
	}
	for pod, c := range map[string]struct{ share, loss string }{"near": {"net,ipc,uts", "cut-off"}, "close": {"net,pid", "killed"}} {
		infra, member := pod+"-infra", pod+"-member"
		b.client("pod", "create", "--name", pod, "--network=none", "--share", c.share,
			"--infra-name", infra, "--infra-image", image, "--infra-command", "/bin/idle")
		b.client("create", "--pod", pod, "--name", member, image)
		link := fmt.Sprintf("%s --pod %s starts %s", member, infra, c.loss)
		b.wantLinks(member, link)
		b.must(b.Resume(b.Ctx, b.See(member)))
		b.Await(infra, schema.Running)
		b.wantLinks(infra, link)
		b.client("pod", "rm", "--force", "--time=0", pod)
	}
}

func tiesOutlast(b box) {
	id := b.client("create", "--name", "old", image)
	if b.kind != "docker" { // Podman removes no container that another needs.
		b.client("create", "--name", "user", "--userns", "container:old", image)
		b.client("rename", "old", "new")
		b.wantLinks("user", "user --userns new starts")
		return
	}
	b.client("create", "--name", "linker", "--link", "old:db", image)
	b.client("create", "--name", "joiner", "--network", "container:old", image)
	b.client("rename", "old", "new")
	b.wantLinks("linker joiner", "joiner --network new cut-off", "linker --link new")
	b.client("rm", "new")
	b.wantLinks("joiner", "joiner --network "+id[:12]+" missing cut-off")

	// With --privileged, Docker takes the name of a container that does not exist yet.
	b.client("create", "--name", "early", "--network=none", "--privileged", "--pid", "container:late", image)
	b.run("late", image)
	b.wantLinks("early", "early --pid late killed")
}

const shop = `
name: shop
x-base: &base {image: "${RIG_IMAGE}", network_mode: none}
services:
  db: {<<: *base, container_name: db, healthcheck: {test: [CMD, /bin/test, -e, /well], interval: 200ms, retries: 1, start_period: 1h}}
  migrate: {<<: *base, container_name: migrate, command: [/bin/true], depends_on: {db: {condition: service_healthy}}}
  cache: {<<: *base, scale: 2}
  web: {<<: *base, container_name: web, depends_on: {migrate: {condition: service_completed_successfully}, cache: {condition: service_started}}}
`

func composeProject(b box) {
	_, err := b.engine.Compose(b.T, shop, "create")
	b.must(err)
	_, err = b.engine.Compose(b.T, shop, "run", "--detach", "--no-deps", "--name", "once", "cache")
	b.must(err)
	const replacement = "0123456789ab_shop-cache-1"
	b.client("create", "--name", replacement, "--label", "com.docker.compose.project=shop",
		"--label", "com.docker.compose.service=cache", "--label", "com.docker.compose.config-hash=1", image)
	b.wantLinks("web migrate", "migrate depends_on db healthy", "web depends_on migrate completed",
		"web depends_on shop-cache-1", "web depends_on shop-cache-2")

	for name, exempt := range map[string]string{
		"db": "", "web": "", "migrate": "other services wait for it to complete", "once": "it is a one-off container",
		replacement: "it is Compose's temporary replacement for shop-cache-1",
	} {
		for _, sb := range []drivers.Sandbox{b.listed(name), b.See(name)} {
			if sb.Project != "shop" || sb.Exempt != exempt || sb.Interim != (name == replacement) {
				b.Errorf("%s has Project %q, Exempt %q and Interim %t", name, sb.Project, sb.Exempt, sb.Interim)
			}
		}
	}

	if b.See("migrate").Completed {
		b.Error("migrate is Completed before it has run")
	}
	b.client("start", "migrate", "db")
	if migrate, db := b.Await("migrate", schema.Suspended), b.See("db"); !migrate.Completed || db.Completed || db.Health != drivers.HealthPending {
		b.Errorf("migrate is Completed: %t; db is Completed: %t, and has the health %d", migrate.Completed, db.Completed, db.Health)
	}
	b.client("exec", "db", "/bin/touch", "/well")
	b.awaitHealth("db", drivers.HealthPassing)
	if db := b.Stop("db", 0); db.Completed || db.Health != drivers.HealthUnchecked {
		b.Errorf("after a kill, db is Completed: %t, and has the health %d", db.Completed, db.Health)
	}
	b.run("sick", "--health-cmd=/bin/false", "--health-interval=1s", "--health-retries=1", image)
	b.awaitHealth("sick", drivers.HealthFailing)
	b.Stop("sick", 0)
}

func (b box) awaitHealth(name string, want drivers.Health) {
	b.Helper()
	rig.Eventually(b.T, func() error {
		if b.kind != "docker" { // Without systemd's timers, Podman checks only when asked.
			_, _ = b.engine.Try("healthcheck", "run", name)
		}
		if got := b.See(name).Health; got != want {
			return fmt.Errorf("the health of %s is %d, and never became %d", name, got, want)
		}
		return nil
	})
}

func inheritedLabels(b box) {
	const shield = "localhost/shield:1"
	commit := []string{"commit"}
	for _, label := range []string{
		"io.kubernetes.pod.uid=1", "com.docker.swarm.task.id=1", "openshell.ai/sandbox-id=1", "PODMAN_SYSTEMD_UNIT=a.service",
		"io.github.sandhold.probe=1", "com.docker.compose.config-hash=1", "com.docker.compose.project=shop",
		"com.docker.compose.service=a", "com.docker.compose.oneoff=True", "com.docker.compose.depends_on=web:service_completed_successfully",
	} {
		commit = append(commit, "--change", "LABEL "+label)
	}
	b.client("create", "--name", "mould", image)
	b.client(append(commit, "mould", shield)...)

	b.run("shielded", shield)
	for _, sb := range []drivers.Sandbox{b.listed("shielded"), b.See("shielded")} {
		if sb.Phase != schema.Running || sb.Owner+sb.Project+sb.Exempt != "" || sb.Labels["io.kubernetes.pod.uid"] != "1" {
			b.Errorf("its image makes it %+v", sb)
		}
	}
	b.wantLinks("shielded")
	b.Stop("shielded", 0)

	b.client("create", "--name", "pod", "--label", "io.kubernetes.pod.uid=2", shield)
	if listed, seen := b.listed("pod").Owner, b.See("pod").Owner; listed != "Kubernetes" || seen != listed {
		b.Errorf("a label of its own gives the owners %q and %q", listed, seen)
	}

	b.client("create", "--name", "composed", "--label", "io.podman.compose.config-hash=2", shield)
	if sb := b.listed("composed"); sb.Project != "shop" || sb.Exempt != "" {
		b.Errorf("under podman-compose, its image makes it %+v", sb)
	}
}
