package text_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/base/text"
)

func TestCell(t *testing.T) {
	for in, want := range map[string]string{
		" ":                 "",
		"@ana #1 <b>[x](y)": "`@ana #1 <b>[x](y)`",
		"a|b\nc":            "`a\\|b\\nc`",
		`a\|b`:              "`a\\x5c\\|b`",
		"`rm -rf`":          "`` `rm -rf` ``",
		"```":               "`` `\\x60` ``",
	} {
		if got := text.Cell(in); got != want {
			t.Errorf("Cell(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzNothingLeavesItsCell(f *testing.F) {
	oneSpan := regexp.MustCompile("^(|`[^`]+`|`` (`?[^`])*`? ``)$")
	for _, seed := range []string{`\\|`, "`|``|```", "x\\", "\r\n\u2028|", "|`"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		cell := text.Cell(s)
		barePipe := strings.Contains(strings.ReplaceAll(cell, `\|`, ""), "|") || strings.Contains(cell, `\\|`)
		if !inert(cell) || !oneSpan.MatchString(cell) || barePipe {
			t.Errorf("Cell(%q) = %q", s, cell)
		}
	})
}
