//go:build e2e

package examples_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// cluster is a copy of repo-kubernetes, and the cluster that it manages.
type cluster struct {
	*kuberig.Engine
	t   *testing.T
	dir string
	env vars
}

// team makes a namespace with a warm pool, and a claim for each of NAME or NAME:LABEL=VALUE.
func (c cluster) team(namespace string, claims ...string) {
	c.t.Helper()
	c.Apply(c.t, fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: template, namespace: %[1]s}
spec:%[2]s---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: pool, namespace: %[1]s}
spec: {replicas: 1, sandboxTemplateRef: {name: template}}
`, namespace, kuberig.Blueprint))
	c.t.Cleanup(func() { // Later tests share the cluster, and would see a hold that is left here.
		c.Kubectl(c.t, "delete", "--namespace", namespace, "sandboxwarmpools,sandboxclaims,sandboxes", "--all", "--ignore-not-found")
	})
	c.Kubectl(c.t, "wait", "--namespace", namespace, "sandboxwarmpool/pool", "--for", "jsonpath={.status.readyReplicas}=1", "--timeout", "3m")
	admin := "KUBECONFIG=" + rig.Lookup(c.Env())("RIG_ADMIN_KUBECONFIG")
	_, err := rig.Command([]string{admin}, "", append([]string{rig.Tool(c.t, "sandbox-sdk/bin/python"), "testdata/claim.py", namespace}, claims...)...)
	rig.Must(c.t, err)
}

// sandhold runs a command line that must succeed, with an empty state.
func (c cluster) sandhold(line string) string {
	c.t.Helper()
	return mustBash(c.t, c.dir, c.env.with(vars{"SANDHOLD_STATE": filepath.Join(c.t.TempDir(), "state.db")}), `"$SANDHOLD" `+line)
}

// expect waits until a command line prints the words.
func (c cluster) expect(line, want string) {
	c.t.Helper()
	rig.Eventually(c.t, func() error {
		if got := strings.Join(strings.Fields(c.sandhold(line)), " "); got != want {
			return fmt.Errorf("%s gives %q, want %q", line, got, want)
		}
		return nil
	})
}

// edit changes the policies, since the test can wait neither for the night nor for a week.
func (c cluster) edit(from, to string) {
	c.t.Helper()
	path := filepath.Join(c.dir, "sandboxes/policies.yaml")
	text := read(c.t, path)
	wantIn(c.t, text, from)
	rig.Must(c.t, os.WriteFile(path+".new", []byte(strings.Replace(text, from, to, 1)), 0o600))
	rig.Must(c.t, os.Rename(path+".new", path))
}

func TestTheKubernetesRepo(t *testing.T) {
	if !rig.Chosen(schema.Kubernetes) {
		t.Skip("ENGINE does not list kubernetes")
	}
	c := cluster{Engine: kuberig.Boot(t), t: t, dir: t.TempDir()}
	reader, writer := c.ClusterUser(t, kuberig.Read), c.ClusterUser(t, kuberig.Write)
	c.env = machine(t).with(vars{"SANDHOLD": build(t), "KUBECONFIG": reader})
	rig.Must(t, os.CopyFS(c.dir, os.DirFS("repo-kubernetes")))
	c.team("a", "dev:tier=dev", "pinned:pinned=true")
	c.team("b", "prod", "suspect:tier=dev")

	t.Log("As it stands, the repo predicts each of its policies, with rights to read alone.")
	const changes = ` -o json | jq -r '(.changes[] | select(.action != "update") | .action + " " + .address), (.problems[] | .message)'`
	c.expect("plan --at 2020-01-06T12:00:00+01:00"+changes, "")
	c.expect("plan --at 2020-01-06T19:00:00+01:00"+changes, "suspend cluster/a/claim:dev suspend cluster/b/claim:suspect")
	c.expect("plan --at 25h"+changes, "suspend cluster/a/claim:dev suspend cluster/b/claim:prod suspend cluster/b/claim:suspect")

	t.Log("By day, watch gives each claim its time, also in a namespace that is new.")
	const day, night = `["00:00-24:00"]`, `["%s 00:00-00:01"]`
	c.edit(`["Mon-Fri 07:00-19:00"]`, day)
	var log bytes.Buffer
	watch := exec.CommandContext(t.Context(), c.env["SANDHOLD"], "watch", "--resync", "1d", "--state", filepath.Join(t.TempDir(), "state.db"))
	watch.Dir, watch.Env, watch.Stdout, watch.Stderr = c.dir, rig.Env(t, "KUBECONFIG="+writer), &log, &log
	rig.Must(t, watch.Start())
	awaitTimes := func(want int) {
		t.Helper()
		rig.Eventually(t, func() error {
			times := strings.Fields(c.Kubectl(t, "get", "sandboxes", "--all-namespaces", "--output", "jsonpath={..spec.shutdownTime}"))
			if len(times) != want {
				return fmt.Errorf("the shutdown times are %s", times)
			}
			return nil
		})
	}
	awaitTimes(3)
	c.team("c", "dev:tier=dev")
	awaitTimes(4)
	created, err := time.Parse(time.RFC3339, c.Kubectl(t, "get", "--namespace", "c", "sandboxclaim/dev", "--output", "jsonpath={.metadata.creationTimestamp}"))
	rig.Must(t, err)
	wantIn(t, c.Kubectl(t, "get", "--namespace", "c", "sandboxes", "--output", "jsonpath={..spec.shutdownTime}"), created.Add(24*time.Hour).Format(time.RFC3339))

	t.Log("A hold by a claim's label reaches into the namespace that it is given.")
	mustBash(t, c.dir, c.env.with(vars{"KUBECONFIG": writer}), `"$SANDHOLD" hold --target cluster -n b --claim-labels tier=dev --reason leak --hold-id H1
		"$SANDHOLD" release cluster/b/claim:suspect --hold-id H1`)

	t.Log("At night the dev sandboxes sleep, and the next day does not wake them.")
	const claims = `status -o json | jq -r '.sandboxes[] | select(.address | test("claim:")) | .address[8:] + "=" + .phase'`
	asleep := fmt.Sprintf(night, time.Now().Add(72*time.Hour).Format("Mon"))
	c.edit(day, asleep)
	c.expect(claims, "a/claim:dev=Suspended b/claim:prod=Running b/claim:suspect=Suspended c/claim:dev=Suspended")
	c.edit(asleep, day)
	c.expect("plan"+changes, "")
	c.expect(`plan --at 8d -o json | jq -r '.changes[] | select(.action == "delete") | .address'`, "cluster/a/claim:dev cluster/c/claim:dev")

	t.Log("The cluster stops what is too old, and watch wakes to delete what has been stopped for long.")
	c.edit("maxAge: 1d", "maxAge: 1s")
	c.edit("deleteAfterSuspended: 7d", "deleteAfterSuspended: 5s")
	rig.Eventually(t, func() error {
		left := c.Kubectl(t, "get", "sandboxclaims", "--all-namespaces", "--output", "jsonpath={.items[*].metadata.name}")
		if left != "pinned suspect" {
			return fmt.Errorf("the claims are %s", left)
		}
		return nil
	})
	for _, namespace := range []string{"a", "b", "c"} {
		c.Kubectl(t, "wait", "--namespace", namespace, "sandboxwarmpool/pool", "--for", "jsonpath={.status.readyReplicas}=1", "--timeout", "3m")
	}
	rig.Must(t, watch.Process.Signal(os.Interrupt))
	rig.Must(t, watch.Wait())
	t.Logf("watch said:\n%s", &log)
	if text := strings.ToLower(log.String()); strings.Contains(text, "error") || strings.Contains(text, "/pool-") {
		t.Error("watch reported an error, or touched a member of a pool")
	}
}

func TestTheCUERepoUsesTheSchema(t *testing.T) {
	if !rig.Chosen(schema.Docker) {
		t.Skip("ENGINE does not list docker, with which cue is installed")
	}
	if read(t, "repo-cue/schema/schema.cue") != schema.CUE() {
		t.Error("repo-cue/schema/schema.cue is not what sandhold schema prints")
	}
	dir, env := t.TempDir(), machine(t).with(vars{"CUE": rig.Tool(t, "cue/bin/cue")})
	rig.Must(t, os.CopyFS(dir, os.DirFS("repo-cue")))
	mustBash(t, dir, env, `"$CUE" vet -c ./...; sed -i s/gracePeriod/gracePerod/ sandboxes/lab.cue`)
	wantIn(t, mustBash(t, dir, env, `! "$CUE" vet ./... 2>&1`), "gracePerod: field not allowed")
}
