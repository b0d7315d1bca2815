package load

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sandhold/sandhold/schema"
)

func FuzzYAML(f *testing.F) {
	f.Add("x-a: &a {target: docker, mode: stopped}\nsandboxes:\n  007: {<<: *a, holds: {1: {reason: \"a #1\"}}}\n---\n")
	addArchived(f, ".yaml")
	f.Fuzz(func(t *testing.T, text string) {
		survivesEncoding(t, loadStdin(t, text))
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"targets": {"t": {"driver": "podman"}}, "sandboxes": {"a": {"target": "t", "name": 7, "holds": {"h": {"reason": "\ud83d\ude00"}}}}}`)
	f.Add(`{"sandboxes": {"p": {"target": "process", "command": ["sh", ""], "workdir": "/w", "shutdownTime": "2027-01-31T18:00:00Z"}}}`)
	f.Add(`{"apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox", "metadata": {"name": "a"}, "spec": {"operatingMode": "Running"}}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		rewrite(t, dir, "sandboxes.json", text)
		survivesEncoding(t, Files(t.Context(), Options{Dir: dir}))
	})
}

// FuzzCUE evaluates in this process, so that coverage can guide it.
func FuzzCUE(f *testing.F) {
	f.Add(`for n in ["a", "b"] {sandboxes: "\(n)-1": {target: *"docker" | string, holds: h: reason: n}}`)
	f.Add(`sandboxes: a: {target: "docker", schedule: {timeZone: "UTC", running: ["Mon 08:00-09:00"]}, labels: {[string]: "x", k: _}}`)
	addArchived(f, ".cue")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		rewrite(t, dir, "sandboxes.cue", text)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		survivesEncoding(t, Files(ctx, Options{Dir: dir}))
	})
}

// addArchived seeds the corpus with the files in testdata that have this extension.
func addArchived(f *testing.F, ext string) {
	paths, err := filepath.Glob("testdata/*.txtar")
	must(f, err)
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		must(f, err)
		for _, file := range archive.Files {
			if filepath.Ext(file.Name) == ext {
				f.Add(string(file.Data))
			}
		}
	}
}

// rewrite is write without its links.
func rewrite(t *testing.T, dir, name, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
}

func loadStdin(t *testing.T, text string) schema.Desired {
	return Files(t.Context(), Options{Dir: "/fuzz", Paths: []string{"-"}, Stdin: strings.NewReader(text)})
}

// survivesEncoding checks that a result has proper errors, or else means the same after
// being written and read again.
func survivesEncoding(t *testing.T, desired schema.Desired) {
	t.Helper()
	if len(fileErrors(t, desired)) > 0 {
		return
	}
	encoded, err := Encode(YAML, desired)
	must(t, err)
	again := loadStdin(t, string(encoded))
	must(t, again.Err)
	if diff := cmp.Diff(desired, again, sameMeaning); diff != "" {
		t.Fatalf("%s in\n%s", diff, encoded)
	}
}
