//go:build e2e

package examples_test

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

type step struct {
	ID, If, Uses, Run string
	Dir               string `yaml:"working-directory"`
	With, Env         vars
}

type workflow struct {
	On struct {
		PullRequest any `yaml:"pull_request"`
		Push        any
		Schedule    []struct{ Cron string }
	}
	Jobs map[string]struct {
		If    string
		Steps []step
	}
}

type action struct {
	Inputs  map[string]struct{ Default string }
	Outputs map[string]struct{ Value string }
	Runs    struct{ Steps []step }
}

func (w workflow) answers(e event) bool {
	switch e.kind {
	case "pull_request":
		return w.On.PullRequest != nil
	case "push":
		return w.On.Push != nil
	}
	return len(w.On.Schedule) > 0 && (w.On.Schedule[0].Cron == "35 * * * *") == (e.timer == "drift")
}

// github runs the workflows that an event sets off.
func (f *forge) github(t *testing.T, e event) codes {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(f.origin, ".github/workflows/*"))
	rig.Must(t, err)
	ran := codes{}
	for _, path := range paths {
		w := decode[workflow](t, path)
		for name, declared := range w.Jobs {
			if j := f.job(t, e); w.answers(e) && holds(t, declared.If, j.context) {
				ran[name] = j.run(t, declared.Steps, j.context)
				wantNoKeys(t, f.runner, j.workspace) // GitHub itself empties RUNNER_TEMP.
			}
		}
	}
	return ran
}

// job is one job of a workflow.
type job struct {
	*forge
	workspace    string
	env, context vars
}

func (f *forge) job(t *testing.T, e event) job {
	t.Helper()
	root, err := filepath.Abs("..")
	rig.Must(t, err)
	temp := t.TempDir()
	j := job{forge: f, workspace: t.TempDir(), env: f.jobEnv(t).with(vars{
		"GITHUB_API_URL": f.url, "GITHUB_SERVER_URL": f.url, "GITHUB_REPOSITORY": "org/fleet", "GITHUB_RUN_ID": "99",
		"GITHUB_SHA": e.commit, "GITHUB_ACTOR": "merger", "GITHUB_ACTION_PATH": root, "RUNNER_TEMP": temp,
		"GITHUB_PATH": filepath.Join(temp, "path"), "GITHUB_STEP_SUMMARY": filepath.Join(temp, "summary"),
	}), context: vars{
		"always()": "true", "github.token": token, "github.repository": "org/fleet", "github.event.pull_request.head.repo.full_name": "org/fleet",
	}}
	if e.kind == "pull_request" {
		j.context["github.event.pull_request.number"] = "7"
	}
	if e.fork {
		j.context["github.event.pull_request.head.repo.full_name"] = "stranger/fleet"
		return j
	}
	for name, secret := range f.secrets {
		j.context["secrets."+name] = secret
	}
	return j
}

func expand(text string, context vars) string {
	return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(text, func(expression string) string {
		return context[strings.Trim(expression, "${} ")]
	})
}

// run takes the steps, adds their outputs to the context, and returns the first failure's exit code.
func (j job) run(t *testing.T, steps []step, context vars) (code int) {
	t.Helper()
	for _, s := range steps {
		if code != 0 && !strings.Contains(s.If, "always()") || !holds(t, s.If, context) {
			continue
		}
		var outputs vars
		var result int
		switch name, _, _ := strings.Cut(s.Uses, "@"); name {
		case "":
			outputs, result = j.shell(t, s, context)
		case "YOUR-ORG/sandhold":
			outputs, result = j.action(t, s.With.with(vars{"binary": j.binary}))
		case "actions/checkout":
			j.checkout(t, j.workspace, cmp.Or(s.With["ref"], j.env["GITHUB_SHA"]))
		case "actions/upload-artifact":
			j.artifact = read(t, expand(s.With["path"], context))
		case "actions/setup-go":
		default:
			t.Fatalf("there is no stand-in for %s", s.Uses)
		}
		for name, value := range outputs {
			context["steps."+s.ID+".outputs."+name] = value
		}
		code = cmp.Or(code, result)
	}
	return code
}

func (j job) shell(t *testing.T, s step, context vars) (outputs vars, code int) {
	t.Helper()
	if strings.Contains(s.Run, "${{") {
		t.Fatalf("an expression becomes shell code in: %s", s.Run)
	}
	files := t.TempDir()
	env := j.env.with(vars{"GITHUB_OUTPUT": filepath.Join(files, "output"), "GITHUB_ENV": filepath.Join(files, "env")})
	for name, value := range s.Env {
		env[name] = expand(value, context)
	}
	_, code = bash(t, filepath.Join(j.workspace, expand(s.Dir, context)), env, `touch "$GITHUB_OUTPUT" "$GITHUB_ENV"; `+s.Run)
	maps.Copy(j.env, readVars(t, env["GITHUB_ENV"]))
	return readVars(t, env["GITHUB_OUTPUT"]), code
}

func readVars(t *testing.T, path string) vars {
	t.Helper()
	found := vars{}
	for line := range strings.Lines(read(t, path)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		found[name] = value
	}
	return found
}

// action runs action.yml.
func (j job) action(t *testing.T, with vars) (outputs vars, code int) {
	t.Helper()
	declared := decode[action](t, "../action.yml")
	context := j.context.with(nil)
	for name, input := range declared.Inputs {
		context["inputs."+name] = expand(input.Default, j.context)
	}
	for name, value := range with {
		if _, ok := declared.Inputs[name]; !ok {
			t.Fatalf("the action has no input %s", name)
		}
		context["inputs."+name] = value
	}
	code = j.run(t, declared.Runs.Steps, context)
	outputs = vars{}
	for name, output := range declared.Outputs {
		outputs[name] = expand(output.Value, context)
	}
	return outputs, code
}
