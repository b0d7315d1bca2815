//go:build e2e

package examples_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

var repos = []string{"repo-yaml", "repo-cue"}

// fleet is the two engines that the example repos manage, and the secrets that reach them.
type fleet struct {
	lab, prod *containerrig.Engine
	secrets   vars
}

// bootFleet leaves out the notebooks, whose mode depends on the time of day.
func bootFleet(t *testing.T) fleet {
	t.Helper()
	f := fleet{containerrig.Docker(t), containerrig.Docker(t), vars{}}
	for name, engine := range map[string]*containerrig.Engine{"LAB_CONTEXT": f.lab, "PROD_CONTEXT": f.prod} {
		f.secrets[name] = mustBash(t, "", machine(t).with(vars{"SOCKET": engine.Socket}),
			`docker context create fleet --docker "host=unix://$SOCKET" >&2; docker context export fleet - | base64 | tr -d '\n'`)
	}
	f.lab.Client(t, "create", "--network=none", "--name=research-agent", containerrig.Image)
	f.lab.Run(t, "trial-agent", containerrig.Image)
	f.prod.Client(t, "create", "--network=none", "--name=crawler-7f3a", "--label=role=crawler", containerrig.Image)
	f.prod.Run(t, "crawler-canary", "--label=role=crawler", containerrig.Image)
	f.prod.Run(t, "scraper", containerrig.Image)
	return f
}

func (f fleet) wantRunning(t *testing.T, want ...string) {
	t.Helper()
	got := strings.Fields(f.lab.Client(t, "ps", "--format={{.Names}}") + " " + f.prod.Client(t, "ps", "--format={{.Names}}"))
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("%v run; want %v", got, want)
	}
}

func TestRepos(t *testing.T) {
	if !rig.Chosen(schema.Docker) {
		t.Skip("ENGINE does not list docker")
	}
	binary := build(t)
	t.Run("plan alike", func(t *testing.T) { planAlike(t, binary) })
	for _, repo := range repos {
		t.Run(repo+" on GitHub", func(t *testing.T) { runPipelines(t, binary, repo, (*forge).github) })
		t.Run(repo+" on GitLab", func(t *testing.T) { runPipelines(t, binary, repo, (*forge).gitlab) })
	}
}

func planAlike(t *testing.T, binary string) {
	fleet := bootFleet(t)
	fleet.lab.Run(t, "notebook-up", "--label=role=notebook", containerrig.Image)
	fleet.lab.Client(t, "create", "--network=none", "--name=notebook-down", "--label=role=notebook", containerrig.Image)
	env := machine(t).with(fleet.secrets).with(vars{"SANDHOLD": binary})

	always := []string{"hold prod/scraper", "resume lab/research-agent", "resume prod/crawler-7f3a", "suspend prod/crawler-canary", "suspend prod/scraper"}
	for at, also := range map[string][]string{
		"2026-09-28T06:00:00Z": {"resume lab/notebook-down"},                           // Monday, 08:00 in Berlin.
		"2026-09-30T17:00:00Z": {"suspend lab/notebook-up", "suspend lab/trial-agent"}, // 19:00, and the trial's end.
	} {
		const plan = `ci/connect "$SANDHOLD" plan --holds-dir sandboxes/holds --at "$AT" `
		env["AT"] = at
		if diff := cmp.Diff(mustBash(t, "repo-yaml", env, plan), mustBash(t, "repo-cue", env, plan)); diff != "" {
			t.Errorf("the plans for %s differ (-YAML +CUE):\n%s", at, diff)
		}
		rows := mustBash(t, "repo-cue", env, plan+`-o json | jq --raw-output '[.changes[] | .action + " " + .address] | sort[]'`)
		if diff := cmp.Diff(slices.Sorted(slices.Values(slices.Concat(always, also))), strings.Split(rows, "\n")); diff != "" {
			t.Errorf("the plan for %s (-want +got):\n%s", at, diff)
		}
	}
}

func runPipelines(t *testing.T, binary, repo string, run func(*forge, *testing.T, event) codes) {
	fleet, forge := bootFleet(t), newForge(t)
	forge.origin, forge.binary, forge.secrets = t.TempDir(), binary, fleet.secrets
	var head string
	commit := func(script string) {
		t.Helper()
		head = mustBash(t, forge.origin, machine(t), script+`
			git add --all; git -c user.name=test -c user.email=test@example.com commit --quiet -m change; git rev-parse HEAD`)
	}
	fire := func(e event, want codes) {
		t.Helper()
		if e.commit == "" {
			e.commit = head
		}
		if got := run(forge, t, e); !maps.Equal(got, want) {
			t.Fatalf("on %+v the jobs exited %v; want %v", e, got, want)
		}
	}
	review, merge := event{kind: "pull_request"}, event{kind: "push"}
	hourly, drift := event{kind: "schedule", timer: "apply"}, event{kind: "schedule", timer: "drift"}
	mustBash(t, repo, machine(t).with(vars{"ORIGIN": forge.origin}), `cp -R . "$ORIGIN"`)
	commit("git init --quiet --initial-branch main")
	first := head

	t.Log("A fork gets validate alone. A branch also gets a plan, which changes nothing.")
	fire(event{kind: "pull_request", fork: true}, codes{"validate": 0})
	fire(review, codes{"validate": 0, "plan": 0})
	wantIn(t, forge.newComments(), "Holds and releases", "hold INC-4711", "Suspended → Running")
	fleet.wantRunning(t, "crawler-canary", "scraper", "trial-agent")

	t.Log("A merge applies.")
	fire(merge, codes{"apply": 0})
	fleet.wantRunning(t, "crawler-7f3a", "research-agent")
	fire(drift, codes{"drift": 0})

	t.Log("One timer reports a start from outside, and the other undoes it.")
	rig.Must(t, fleet.prod.Start(t, "scraper"))
	fire(drift, codes{"drift": 2})
	fire(hourly, codes{"apply": 0})
	fleet.wantRunning(t, "crawler-7f3a", "research-agent")

	t.Log("A job with a broken secret fails, and leaves the other target's keys nowhere.")
	forge.secrets = fleet.secrets.with(vars{"PROD_CONTEXT": "broken"})
	fire(drift, codes{"drift": 1})
	forge.secrets = fleet.secrets

	t.Log("A process that would release the hold is an error in every job.")
	commit(`echo 'sandboxes: {sly: {target: process, mode: Running, workdir: sly, command: [sandhold, release, scraper]}}' >sandboxes/sly.yaml`)
	fire(review, codes{"validate": 1, "plan": 1})
	wantIn(t, forge.newComments(), "sandboxes/sly.yaml:1", "may not use the process driver")
	fire(merge, codes{"apply": 1})

	t.Log("A release outside the holds folder is refused, and the comment says why.")
	commit(`rm sandboxes/sly.yaml; sed -i '/^\s*state:/s/Active/Closed/' sandboxes/holds/*; mv sandboxes/holds/* sandboxes`)
	fire(review, codes{"validate": 0, "plan": 4})
	wantIn(t, forge.newComments(), "counts only in a file under sandboxes/holds")
	fire(merge, codes{"apply": 4})
	fleet.wantRunning(t, "crawler-7f3a", "research-agent")

	t.Log("Inside it counts. A repeat of the first run applies the newest commit, and records that one.")
	commit("mv sandboxes/INC-* sandboxes/holds")
	fire(event{kind: "push", commit: first}, codes{"apply": 0})
	fleet.wantRunning(t, "crawler-7f3a", "research-agent", "scraper")
	wantIn(t, forge.artifact, `"release"`, `"merger"`, head, forge.url)
}

// Whatever a pipeline runs has its credentials, and could release a hold with them.
func TestTheOwnersOfTheHoldsAlsoOwnThePipelines(t *testing.T) {
	for _, repo := range repos {
		rules := read(t, filepath.Join(repo, "CODEOWNERS"))
		rig.Must(t, fs.WalkDir(os.DirFS(repo), ".", func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			top, _, _ := strings.Cut(file, "/")
			declares := slices.Contains([]string{"sandboxes", "schema", "cue.mod"}, top)
			if got, want := codeOwner(rules, file), codeOwner(rules, "sandboxes/holds/any"); !declares && got != want {
				t.Errorf("%s/%s belongs to %s; want %s", repo, file, got, want)
			}
			return nil
		}))
	}
}

// codeOwner returns the owner from the last rule that matches the file.
func codeOwner(rules, file string) (owner string) {
	for line := range strings.Lines(rules) {
		if words := strings.Fields(line); len(words) == 2 {
			named, _ := path.Match(words[0], "/"+file)
			if inFolder := strings.HasSuffix(words[0], "/") && strings.HasPrefix("/"+file, words[0]); named || inFolder || words[0] == "*" {
				owner = words[1]
			}
		}
	}
	return owner
}
