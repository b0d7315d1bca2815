//go:build e2e

package examples_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

const twoSandboxes = `sandboxes:
  one: {target: process, command: [sleep, "600"], workdir: one, mode: Running, labels: {team: ml}}
  two: {target: process, command: [sleep, "600"], workdir: two, mode: Running}
`

func TestAction(t *testing.T) {
	if !rig.Chosen(schema.Process) {
		t.Skip("ENGINE does not list process")
	}
	forge := newForge(t)
	start := func(t *testing.T, kind string, files vars) job {
		j := forge.job(t, event{kind: kind})
		for name, content := range files {
			path := filepath.Join(j.workspace, name)
			rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			rig.Must(t, os.WriteFile(path, []byte(content), 0o644))
		}
		return j
	}
	// use returns the report.
	use := func(t *testing.T, j job, want int, with vars) string {
		t.Helper()
		outputs, code := j.action(t, vars{"binary": forge.binary}.with(with))
		if code != want || outputs["exit-code"] != strconv.Itoa(want) {
			t.Fatalf("with %v it exited %d and gave %v; want %d", with, code, outputs, want)
		}
		if with["command"] == "validate" {
			return ""
		}
		return read(t, outputs["report"])
	}

	// With no binary it builds one, and puts it on the PATH of later steps.
	first := start(t, "push", vars{"sandboxes.yaml": twoSandboxes})
	use(t, first, 0, vars{"command": "validate"})
	forge.binary = filepath.Join(strings.TrimSpace(read(t, first.env["GITHUB_PATH"])), "sandhold")

	t.Run("a saved plan makes only its own changes", func(t *testing.T) {
		j := start(t, "push", vars{"fleet/sandboxes.yaml": twoSandboxes})
		in := vars{"working-directory": "fleet"}
		use(t, j, 0, in.with(vars{"command": "plan", "selector": "team=ml", "plan-file": "-plan"}))
		wantIn(t, use(t, j, 1, in.with(vars{"command": "apply", "plan-file": "-plan", "drivers": "docker"})), "may not use the process driver")
		wantIn(t, use(t, j, 0, in.with(vars{"command": "apply", "plan-file": "-plan"})), "1 resumed")
		use(t, j, 0, in.with(vars{"command": "drift", "selector": "team=ml"}))
		wantIn(t, use(t, j, 2, in.with(vars{"command": "drift"})), "+ two")
		use(t, j, 4, in.with(vars{"command": "apply", "max-changes": "0"}))
		wantIn(t, read(t, j.env["GITHUB_STEP_SUMMARY"]), "1 resumed", "+ two")
	})

	t.Run("inputs stay text", func(t *testing.T) {
		const odd = `--$(touch ran) "a b" *`
		j := start(t, "push", vars{
			odd + ".yaml": twoSandboxes,
			"b.cue":       `_why: string @tag(why)` + "\n" + `sandboxes: one: holds: H: reason: _why`,
		})
		wantIn(t, use(t, j, 0, vars{"command": "plan", "files": odd + ".yaml\n\nb.cue\n", "tags": "why=" + odd}), `--$(touch ran)`, "+ two")
		if _, err := os.Stat(filepath.Join(j.workspace, "ran")); err == nil {
			t.Error("a shell read an input")
		}
	})

	t.Run("broken files fail, and the comment says why", func(t *testing.T) {
		j := start(t, "pull_request", vars{"sandboxes.yaml": "sandboxes: {a: {target: nowhere}}"})
		use(t, j, 1, vars{"command": "validate"})
		report := use(t, j, 1, vars{"command": "plan", "comment": "true"})
		if wantIn(t, report, "sandboxes.yaml:1"); forge.newComments() != report {
			t.Error("the comment is not the report")
		}
	})

	t.Run("a refused comment fails the step", func(t *testing.T) {
		j := start(t, "pull_request", vars{"sandboxes.yaml": twoSandboxes})
		outputs, code := j.action(t, vars{"binary": forge.binary, "command": "plan", "comment": "true", "token": "wrong"})
		if code != 1 || outputs["exit-code"] != "0" {
			t.Errorf("it exited %d and gave %v", code, outputs)
		}
	})

	t.Run("bad inputs run nothing", func(t *testing.T) {
		for _, with := range []vars{
			{},
			{"command": "delete"},
			{"command": "apply", "comment": "yes"},
			{"command": "apply", "comment": "true"}, // There is no pull request.
			{"command": "validate", "holds-dir": "holds"},
		} {
			outputs, code := start(t, "push", vars{"sandboxes.yaml": twoSandboxes}).action(t, with.with(vars{"binary": forge.binary}))
			if code != 1 || outputs["exit-code"] != "" {
				t.Errorf("with %v it exited %d and gave %v", with, code, outputs)
			}
		}
	})
}
