// Package manual_test checks the Markdown pages against the rest of the repo.
package manual_test

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

var repo = os.DirFS("../../..")

// filesEndingIn leaves out hidden folders, and what a build has written.
func filesEndingIn(t *testing.T, suffix string) (names []string) {
	t.Helper()
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (strings.HasPrefix(path.Base(name), ".") || slices.Contains([]string{"bin", "dist"}, name)):
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(name, suffix):
			names = append(names, name)
		}
		return nil
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("found %d files ending in %s: %v", len(names), suffix, err)
	}
	return names
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := fs.ReadFile(repo, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
