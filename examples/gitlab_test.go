//go:build e2e

package examples_test

import (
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

// gitlab runs the jobs that an event sets off.
func (f *forge) gitlab(t *testing.T, e event) codes {
	t.Helper()
	env := vars{
		"CI_API_V4_URL": f.url, "CI_JOB_URL": f.url + "/jobs/99", "GITLAB_USER_LOGIN": "merger", "CI_COMMIT_SHA": e.commit,
		"CI_PIPELINE_SOURCE": e.kind, "CI_DEFAULT_BRANCH": "main", "CI_COMMIT_BRANCH": "main", "TASK": "",
	}
	if e.kind == "pull_request" {
		env = env.with(vars{
			"CI_PIPELINE_SOURCE": "merge_request_event", "CI_COMMIT_BRANCH": "", "CI_MERGE_REQUEST_IID": "7",
			"CI_MERGE_REQUEST_PROJECT_ID": "1", "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "1",
		})
	}
	if e.drift {
		env["TASK"] = "drift"
	}
	if e.fork {
		env["CI_MERGE_REQUEST_SOURCE_PROJECT_ID"] = "2"
	} else {
		env = env.with(f.secrets).with(vars{"COMMENT_TOKEN": token})
	}

	ran := codes{}
	for name, job := range decode[map[string]gitlabJob](t, filepath.Join(f.origin, ".gitlab-ci.yml")) {
		chosen := job.Rules == nil || slices.ContainsFunc(job.Rules, func(r gitlabRule) bool { return holds(t, r.If, env) })
		if name == "default" || !chosen {
			continue
		}
		workspace, runner := t.TempDir(), machine(t).with(env)
		runner["PATH"] = filepath.Dir(f.binary) + ":" + runner["PATH"]
		f.checkout(t, workspace, e.commit)
		_, ran[name] = bash(t, workspace, runner, strings.Join(job.Script, "\n"))
		for _, path := range job.Artifacts.Paths {
			f.artifact, _ = bash(t, workspace, runner, "cat "+path) // An apply with nothing to do leaves none.
		}
	}
	return ran
}
