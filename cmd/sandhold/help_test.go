package main

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

func TestAllHelpFitsTheTerminal(t *testing.T) {
	m := newMachine(t)
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		for line := range strings.SplitSeq(m.expect(exitDone, strings.TrimSpace(commandName(cmd)+" --help"), "Usage:"), "\n") {
			if utf8.RuneCountInString(line) > helpWidth {
				t.Errorf("%s: %s", cmd.CommandPath(), line)
			}
		}
		for _, sub := range cmd.Commands() {
			if !sub.Hidden {
				check(sub)
			}
		}
	}
	check((&app{world: thisProcess()}).root())
}
