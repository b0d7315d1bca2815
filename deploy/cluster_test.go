//go:build e2e

// Package deploy_test follows docs/cluster.md on a real cluster.
package deploy_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

func TestMain(m *testing.M) { rig.Main(m, schema.Kubernetes, nil) }

// shell runs bash in a copy of the checkout.
type shell struct {
	dir string
	env []string
}

func (s *shell) try(ctx context.Context, script string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "bash", append([]string{"-eo", "pipefail", "-c", script, "bash"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s\nwith %q: %w\n%s%s", script, args, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

func (s *shell) run(t *testing.T, script string, args ...string) string {
	t.Helper()
	stdout, err := s.try(t.Context(), script, args...)
	rig.Must(t, err)
	return stdout
}

// await runs a script until it succeeds and prints what is wanted.
func (s *shell) await(t *testing.T, want, script string, args ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		got, err := s.try(t.Context(), script, args...)
		if err == nil && got != want {
			return fmt.Errorf("%s\nwith %q printed %q; want %q", script, args, got, want)
		}
		return err
	})
}

// manual returns the first block of commands under a heading of the page.
func manual(t *testing.T, heading string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/cluster.md")
	rig.Must(t, err)
	found := regexp.MustCompile("(?s)\n#+ " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(page)
	if found == nil {
		t.Fatalf("the manual has no commands under %q", heading)
	}
	return string(found[1])
}

func newShell(t *testing.T) *shell {
	rig.Isolated(t)
	source, err := filepath.Abs("..")
	rig.Must(t, err)
	s := &shell{dir: t.TempDir(), env: rig.Env(t, "SOURCE="+source, "HOME="+t.TempDir(), "SOURCE_DATE_EPOCH=1700000000", "GOFLAGS=-buildvcs=false")}
	for _, name := range []string{"TMPDIR", "GOCACHE", "GOMODCACHE"} {
		s.env = append(s.env, name+"="+os.Getenv(name))
	}
	s.run(t, `tar -C "$SOURCE" --exclude ./.git --exclude ./bin --exclude ./dist -c . | tar -x`)
	return s
}

func TestTheManual(t *testing.T) {
	s := newShell(t)
	s.run(t, manual(t, "Build the image"))
	archive := filepath.Join(s.dir, "dist/sandhold-image.tar")
	t.Run("the image has its files", func(t *testing.T) { checkContents(t, archive) })
	t.Run("the image is reproducible", func(t *testing.T) { checkReproducible(t, s, archive) })
	t.Run("the image loads", func(t *testing.T) { checkLoads(t, archive) })
	t.Run("in a cluster", func(t *testing.T) {
		c := install(t, s, archive)
		c.holdThroughTheService(t)
		c.askTheStandby(t)
		c.loseTheLeader(t)
		c.addTheGuard(t)
	})
}

// installation is sandhold in a cluster.
type installation struct {
	*shell
	engine          *kuberig.Engine
	leader, standby string // the names of their pods
}

const (
	research = "kubernetes/agents/research"
	declared = `sandboxes: {declared: {target: kubernetes, namespace: agents, mode: Suspended}}`
	// on makes the rest of a script call the pod $1, and not the Service.
	on = `export SANDHOLD_SERVER=https://localhost:$(cat "$1.port"); `
	// metrics prints the metrics of the pod $1 that match $2.
	metrics = `curl --silent --fail "http://$(kubectl get pod "$1" -n sandhold -o jsonpath={.status.podIP}):9090/metrics" | grep "^$2"`
	start   = `kubectl patch sandbox "$1" -n agents --type merge --patch '{"spec": {"operatingMode": "Running"}}'`
	mode    = `kubectl get sandbox "$1" -n agents -o jsonpath={.spec.operatingMode}`
	// isStopped prints yes if the Sandbox $1 is Suspended, is marked as held, and has no pod.
	isStopped = `kubectl get sandbox "$1" -n agents -o json |
		jq -e '.spec.operatingMode == "Suspended" and (.metadata.annotations["sandhold.github.io/holds"] | contains("Active"))' >/dev/null
		test -z "$(kubectl get pod "$1" -n agents --ignore-not-found)"; echo yes`
)

func install(t *testing.T, s *shell, archive string) *installation {
	c := &installation{shell: s, engine: kuberig.BootWhole(t)}
	c.engine.Import(t, archive)
	// The user's own sandhold is the image's binary.
	c.run(t, `mkdir unpacked; tar -C unpacked -xf "$1"; cd unpacked; tar -xf "$(jq -r '.[0].Layers[1]' manifest.json)"`, archive)
	c.env = append(c.env, "KUBECONFIG="+rig.Lookup(c.engine.Env())("KUBECONFIG"), "PATH="+c.dir+"/unpacked/usr/local/bin:"+os.Getenv("PATH"))
	t.Cleanup(func() {
		if t.Failed() {
			log, err := c.try(context.Background(), `kubectl get pods,events -n sandhold; kubectl logs -n sandhold -l app.kubernetes.io/name=sandhold --prefix --tail 40`)
			t.Log(log, err)
		}
	})

	c.run(t, manual(t, "Create the Secrets"))
	c.run(t, manual(t, "Start the replicas"))
	c.engine.Resolve(t, "sandhold", "sandhold")
	c.await(t, "1", `kubectl get pdb sandhold -n sandhold -o jsonpath={.status.disruptionsAllowed}`)
	c.findReplicas(t)
	c.run(t, `kubectl exec -i -n sandhold "$1" -- sandhold validate -f - <<<"$2"`, c.leader, zoned)

	c.run(t, `kubectl create namespace agents`)
	c.create(t, "research")
	c.run(t, `kubectl wait sandbox/research -n agents --for condition=Ready --timeout 3m`)
	return c
}

func (c *installation) create(t *testing.T, name string) {
	t.Helper()
	c.run(t, `kubectl create -n agents -f - <<<"$1"`, "apiVersion: agents.x-k8s.io/v1beta1\nkind: Sandbox\nmetadata: {name: "+name+"}\nspec:"+kuberig.Blueprint)
}

// findReplicas waits for a leader and a standby, and forwards a local port to each.
func (c *installation) findReplicas(t *testing.T) {
	t.Helper()
	c.await(t, "2", `kubectl get deployment sandhold -n sandhold -o jsonpath={.status.readyReplicas}`)
	rig.Eventually(t, func() error {
		pods := strings.Fields(c.run(t, `kubectl get pods -n sandhold -o jsonpath='{.items[?(@.status.containerStatuses[0].ready==true)].metadata.name}'`))
		holder, _ := c.try(t.Context(), `kubectl get lease sandhold -n sandhold -o jsonpath={.spec.holderIdentity}`)
		i := slices.IndexFunc(pods, func(pod string) bool { return strings.HasPrefix(holder, pod) })
		if len(pods) != 2 || i < 0 {
			return fmt.Errorf("the pods are %q, and %q holds the lease", pods, holder)
		}
		c.leader, c.standby = pods[i], pods[1-i]
		return nil
	})
	for pod, leads := range map[string]string{c.leader: "1", c.standby: "0"} {
		c.await(t, "sandhold_leader "+leads, metrics, pod, "sandhold_leader")
		log := filepath.Join(c.dir, pod+".log")
		rig.Serve(t, c.env, "sh", "-c", `exec kubectl port-forward -n sandhold "$0" :7070 >"$1"`, pod, log)
		c.await(t, "", `grep -m1 -oP '127.0.0.1:\K\d+' "$2" >"$1.port"`, pod, log)
	}
}

func (c *installation) holdThroughTheService(t *testing.T) {
	c.await(t, "401", `curl --silent --cacert tls.crt -o /dev/null -w '%{http_code}' https://sandhold.sandhold.svc:7070/wake/research`)
	commands := manual(t, "Place a hold")
	c.run(t, commands)
	c.run(t, `tar -tf INC-4711.tar.gz | grep "capture-1/.*log"`)
	export, _, _ := strings.Cut(commands, "\n")
	c.env = append(c.env, strings.Fields(c.run(t, export+"; env | grep ^SANDHOLD_"))...)

	c.await(t, "yes", isStopped, "research")
	for _, pod := range []string{c.leader, c.standby} {
		c.await(t, `sandhold_held{target="kubernetes"} 1`, metrics, pod, "sandhold_held{")
	}
	// As by a replace. The replicas write the marker again.
	c.run(t, `kubectl annotate sandbox research -n agents sandhold.github.io/holds-`)
	c.await(t, "yes", isStopped, "research")
}

func (c *installation) askTheStandby(t *testing.T) {
	// Its stream has the sandboxes that the files declare, and not only the held ones.
	c.create(t, "declared")
	c.run(t, `echo "$1" >>deploy/kubernetes/sandboxes.yaml
		kubectl apply -k deploy/kubernetes
		kubectl annotate pods --all -n sandhold sync=now`, declared) // Any change to a pod makes the kubelet update its volumes.
	c.await(t, "Suspended", mode, "declared")
	rig.Eventually(t, func() error {
		if names := c.streamed(t, c.standby); !slices.Equal(names, []string{"declared", research}) {
			return fmt.Errorf("the standby streams %q", names)
		}
		return nil
	})

	// This Sandbox has no room for a marker, so its hold is in the standby's state alone.
	c.create(t, "full")
	c.run(t, `printf '{"metadata": {"annotations": {"a": "%0262100d"}}}' 0 >full.json
		kubectl patch sandbox full -n agents --type merge --patch-file full.json`)
	const hold = `{ sandhold hold kubernetes/agents/full --reason leaking --hold-id INC-2 -o json || :; } | jq -c '.sandboxes[0] | [.held, .markerConfirmed]'`
	if got := c.run(t, on+hold, c.standby); got != "[true,false]" {
		t.Errorf("held and markerConfirmed are %s", got)
	}
	c.run(t, start, "full")
	c.await(t, "Suspended", mode, "full")
	c.run(t, `kubectl annotate sandbox full -n agents a-`)
	c.await(t, "yes", isStopped, "full")

	// The standby learns of a release on the leader, and remembers it once the marker is gone.
	c.run(t, on+`sandhold release kubernetes/agents/full --hold-id INC-2`, c.leader)
	c.await(t, `sandhold_held{target="kubernetes"} 1`, metrics, c.standby, "sandhold_held{")
	c.run(t, `kubectl delete sandbox full -n agents --cascade=foreground`)
	c.await(t, research, on+`sandhold status --held -o json | jq -r '.sandboxes[].address'`, c.standby)
}

// streamed returns the names in the first message of a pod's stream.
func (c *installation) streamed(t *testing.T, pod string) (names []string) {
	t.Helper()
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM([]byte(c.run(t, "cat tls.crt")))
	client, err := api.New("https://localhost:"+c.run(t, `cat "$1.port"`, pod), api.Options{
		Token: rig.Lookup(c.env)("SANDHOLD_TOKEN"), TLS: &tls.Config{RootCAs: authority},
	})
	rig.Must(t, err)
	stream, err := client.WatchSandboxes(t.Context(), &pb.WatchSandboxesRequest{})
	rig.Must(t, err)
	defer stream.Close()
	if !stream.Receive() {
		t.Fatal(stream.Err())
	}
	for _, sandbox := range stream.Msg().GetSandboxes() {
		names = append(names, sandbox.GetName())
	}
	slices.Sort(names)
	return names
}

func (c *installation) loseTheLeader(t *testing.T) {
	c.engine.Crash(t, "sandhold", c.leader)
	c.run(t, start, "research")
	c.await(t, "yes", isStopped, "research")
	c.findReplicas(t)

	// One of the two is new, with an empty state.
	const verdict = `sandhold status --held -o json | jq -r '.sandboxes[] | "\(.address) \(.holds[0].id) \(.holds[0].reason) \(.stopConfirmed)"'`
	want := research + " INC-4711 unexpected outbound traffic true"
	c.await(t, want, verdict)
	for _, pod := range []string{c.leader, c.standby} {
		c.await(t, want, on+verdict, pod)
		c.await(t, "INC-4711", on+`sandhold history "$2" -o json | jq -r '[.events[] | select(.action == "hold")][0].holdId'`, pod, research)
	}

	// The new leader applies the files.
	c.run(t, start, "declared")
	c.await(t, "Suspended", mode, "declared")
}

func (c *installation) addTheGuard(t *testing.T) {
	c.run(t, manual(t, "Install the guard"))
	if _, err := c.try(t.Context(), start, "research"); !strings.Contains(fmt.Sprint(err), "INC-4711") {
		t.Errorf("under the guard, a start gives %v", err)
	}
	c.run(t, manual(t, "Roles"))
	c.await(t, "yes", `kubectl auth can-i release-hold sandboxes -n agents --as ana --as-group security`)
	c.run(t, `sandhold release "$1" --hold-id INC-4711`, research)
	c.run(t, start, "research")
}
