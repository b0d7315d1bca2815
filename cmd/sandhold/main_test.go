package main

import (
	"os"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts this binary on the PATH as sandhold, with drivers that can be made to fail.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, workerName) { // A command that runs inside a test starts this binary by its own name.
		main()
	}
	testscript.Main(m, map[string]func(){"sandhold": func() {
		w := thisProcess()
		w.open = openOwn
		os.Exit(run(os.Args[1:], w))
	}})
}
