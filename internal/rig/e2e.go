//go:build e2e

package rig

import (
	"os"
	"path/filepath"
	"testing"
)

// Isolated fails the test unless it runs under scripts/isolate. Every engine checks it.
func Isolated(t testing.TB) {
	t.Helper()
	if os.Getenv("RIG_TOOLS") == "" {
		t.Fatal("engines boot only under scripts/isolate: run make e2e")
	}
}

// Tool returns the path of something that scripts/install put in the tools folder.
func Tool(t testing.TB, path string) string {
	t.Helper()
	Isolated(t)
	path = filepath.Join(os.Getenv("RIG_TOOLS"), path)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run make e2e, which installs it", err)
	}
	return path
}
