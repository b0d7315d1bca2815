//go:build e2e

package examples_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// vars are environment variables, or the values that a pipeline's expressions can name.
type vars map[string]string

func (v vars) with(more vars) vars {
	joined := maps.Clone(v)
	maps.Copy(joined, more)
	return joined
}

// machine is a new runner, with an empty home and so an empty state.
func machine(t *testing.T) vars {
	t.Helper()
	rig.Isolated(t)
	env := vars{"HOME": t.TempDir(), "GOCACHE": os.Getenv("GOCACHE"), "GOMODCACHE": os.Getenv("GOMODCACHE")}
	for _, pair := range rig.Env(t) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// bash runs a script as both forges do, and returns its stdout and exit code.
func bash(t *testing.T, dir string, env vars, script string) (string, int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	stdout, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	t.Logf("$ %s\n%s", script, stdout)
	return string(stdout), cmd.ProcessState.ExitCode()
}

// mustBash is for a script that has to succeed. It trims the output.
func mustBash(t *testing.T, dir string, env vars, script string) string {
	t.Helper()
	stdout, code := bash(t, dir, env, script)
	if code != 0 {
		t.Fatalf("%s exited %d", script, code)
	}
	return strings.TrimSpace(stdout)
}

// build returns the path of a new sandhold.
func build(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "sandhold")
	mustBash(t, "..", machine(t).with(vars{"OUT": binary, "CGO_ENABLED": "0"}), `go build -trimpath -buildvcs=false -ldflags '-s -w' -o "$OUT" ./cmd/sandhold`)
	return binary
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(content)
}

func decode[T any](t *testing.T, path string) (value T) {
	t.Helper()
	rig.Must(t, yaml.Unmarshal([]byte(read(t, path)), &value))
	return value
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
