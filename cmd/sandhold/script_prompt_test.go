package main

import (
	"os/exec"
	"slices"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
)

// promptedCmd starts sandhold on a terminal, and returns once it asks for approval.
func promptedCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: prompted ARG...")
	}
	s := ts.Value(stageKey{}).(*stage)
	cmd := exec.CommandContext(s.Context(), "sandhold", args...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), slices.Concat(s.env, []string{"NO_COLOR=1"})
	s.prompt = onTerminal(s.TB, cmd).expect("[y/N]")
}

// answerCmd answers that question, and checks the exit code. What the terminal showed becomes stdout.
func answerCmd(ts *testscript.TestScript, negated bool, args []string) {
	s := ts.Value(stageKey{}).(*stage)
	if negated || len(args) != 2 || s.prompt == nil {
		ts.Fatalf("usage: answer WORD CODE, after prompted")
	}
	code, err := strconv.Atoi(args[1])
	ts.Check(err)
	_, err = ts.Stdout().Write([]byte(s.prompt.press(args[0] + "\n").exits(code)))
	ts.Check(err)
}
