package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain puts this binary on the PATH as sandhold, with drivers that can be made to fail.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sandhold": func() {
		w := thisProcess()
		w.open = openWithFaults
		os.Exit(run(os.Args[1:], w))
	}})
}
