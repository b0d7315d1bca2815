//go:build e2e

package examples_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type gitlabRule struct{ If string }

type gitlabJob struct {
	Rules     []gitlabRule
	Script    []string
	Artifacts struct{ Paths []string }
}

// gitlab runs the jobs that an event sets off. As in a new project on GitLab.com, a schedule
// has a description but can set no variable.
func (f *forge) gitlab(t *testing.T, e event) codes {
	t.Helper()
	env := vars{
		"CI_API_V4_URL": f.url, "CI_JOB_URL": f.url + "/jobs/99", "GITLAB_USER_LOGIN": "merger", "CI_COMMIT_SHA": e.commit,
		"CI_PIPELINE_SOURCE": e.kind, "CI_DEFAULT_BRANCH": "main", "CI_COMMIT_BRANCH": "main", "CI_PIPELINE_SCHEDULE_DESCRIPTION": e.timer,
	}
	if e.kind == "pull_request" {
		env = env.with(vars{
			"CI_PIPELINE_SOURCE": "merge_request_event", "CI_COMMIT_BRANCH": "", "CI_MERGE_REQUEST_IID": "7",
			"CI_MERGE_REQUEST_PROJECT_ID": "1", "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "1",
		})
	}
	if e.fork {
		env["CI_MERGE_REQUEST_SOURCE_PROJECT_ID"] = "2"
	} else {
		env = env.with(f.secrets).with(vars{"COMMENT_TOKEN": token})
	}

	ran := codes{}
	for name, job := range gitlabJobs(t, f.origin, env) {
		workspace, runner := t.TempDir(), f.jobEnv(t).with(env)
		runner["PATH"] = filepath.Dir(f.binary) + ":" + runner["PATH"]
		f.checkout(t, workspace, e.commit)
		_, ran[name] = bash(t, workspace, runner, strings.Join(job.Script, "\n"))
		wantNoKeys(t, f.runner, workspace)
		for _, path := range job.Artifacts.Paths {
			f.artifact, _ = bash(t, workspace, runner, "cat "+path) // An apply with nothing to do leaves none.
		}
	}
	return ran
}

// gitlabJobs returns the repo's jobs whose rules pass with these variables.
func gitlabJobs(t *testing.T, repo string, env vars) map[string]gitlabJob {
	t.Helper()
	jobs := decode[map[string]gitlabJob](t, filepath.Join(repo, ".gitlab-ci.yml"))
	maps.DeleteFunc(jobs, func(name string, job gitlabJob) bool {
		return name == "default" || job.Rules != nil && !slices.ContainsFunc(job.Rules, func(r gitlabRule) bool { return holds(t, r.If, env) })
	})
	return jobs
}

func TestOnGitLabOnlyTheScheduleNamedApplyApplies(t *testing.T) {
	for _, repo := range repos {
		// GitLab before 17.8 gives no description.
		for description, want := range map[string]string{"apply": "apply", "drift": "drift", "Drift check": "drift", "": "drift"} {
			jobs := gitlabJobs(t, repo, vars{
				"CI_PIPELINE_SOURCE": "schedule", "CI_PIPELINE_SCHEDULE_DESCRIPTION": description, "CI_DEFAULT_BRANCH": "main", "CI_COMMIT_BRANCH": "main",
			})
			if got := slices.Collect(maps.Keys(jobs)); !slices.Equal(got, []string{want}) {
				t.Errorf("in %s, the schedule %q runs %q; want %s", repo, description, got, want)
			}
		}
	}
}
