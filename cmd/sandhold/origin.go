package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// origin says who is acting. That comes from --actor, or else from CI's variables or the operating system.
func (a *app) origin() schema.Origin {
	env := a.getenv
	origin := schema.Origin{
		Actor:  cmp.Or(a.actor, env("SANDHOLD_ACTOR"), env("GITHUB_ACTOR"), env("GITLAB_USER_LOGIN"), env("SUDO_USER"), env("USER")),
		Commit: cmp.Or(env("GITHUB_SHA"), env("CI_COMMIT_SHA")),
		RunURL: env("CI_JOB_URL"),
	}
	if run := env("GITHUB_RUN_ID"); run != "" {
		origin.RunURL = fmt.Sprintf("%s/%s/actions/runs/%s", env("GITHUB_SERVER_URL"), env("GITHUB_REPOSITORY"), run)
	}
	if origin.Actor == "" {
		origin.Actor = fmt.Sprint("uid ", os.Getuid())
		if current, err := user.Current(); err == nil {
			origin.Actor = current.Username
		}
	}
	origin.Actor = text.Fit(origin.Actor, schema.MaxActorBytes)
	return origin
}

// originOf is origin with a commit. If CI gave none, originOf asks git which commit the files are checked out
// at.
func (a *app) originOf(ctx context.Context, desired schema.Desired) schema.Origin {
	origin := a.origin()
	if origin.Commit != "" || len(desired.Sandboxes) == 0 {
		return origin
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--quiet", "HEAD")
	git.Dir = filepath.Dir(desired.Sandboxes[0].At.File)
	if head, err := git.Output(); err == nil {
		origin.Commit = strings.TrimSpace(string(head))
	}
	return origin
}
