//go:build e2e

package rig

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sandhold/sandhold/schema"
)

// Main is the TestMain of a package that needs one driver's engine, and runs no test if
// that is not [Chosen]. An engine may also run the binary as "sandhold guard run DRIVER".
func Main(m *testing.M, driver schema.Driver, guard func(context.Context, []string, io.Reader, func(string) string) error) {
	switch {
	case len(os.Args) >= 4 && os.Args[1] == "guard":
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		if err := guard(ctx, os.Args[4:], os.Stdin, os.Getenv); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case Chosen(driver):
		m.Run()
	default:
		fmt.Println("testing: warning: no tests to run") // go test repeats this beside its "ok".
	}
}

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
