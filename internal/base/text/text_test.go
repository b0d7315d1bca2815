package text_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/sandhold/sandhold/internal/base/text"
)

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		"naïve 沙箱 → ok":        "naïve 沙箱 → ok",
		"a\nb\x1b[2J":          `a\nb\x1b[2J`,
		"gpj.\u202eexe":        `gpj.\u202eexe`,
		"\xff\u009b":           `\xff\u009b`,
		"  ::set-output x::y":  `  \x3a:set-output x::y`,
		"std::vector":          "std::vector",
		"x ##[error] ##vso[a]": `x ##\x5berror] ##vso\x5ba]`,
	} {
		if got := text.Escape(in); got != want {
			t.Errorf("Escape(%q) = %q, want %q", in, got, want)
		}
	}
}

func inert(line string) bool {
	return utf8.ValidString(line) && !strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) &&
		!strings.HasPrefix(strings.TrimSpace(line), "::") && !strings.Contains(line, "##[") && !strings.Contains(line, "##vso[")
}

func FuzzAnyTextComesOutInert(f *testing.F) {
	for _, seed := range []string{":::a", "###[[", "\u2028\x7f\U000e0001", "```\n````", "\u00a0::x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		line := text.Escape(s)
		if !inert(line) || text.Escape(line) != line {
			t.Errorf("Escape gave %q", line)
		}

		block := strings.Split(text.Fence("", []string{line}), "\n")
		if len(block) != 4 || strings.Contains(block[1], block[0]) {
			t.Errorf("the line can end its fence: %q", block)
		}

		var want, got string
		encoded, _ := json.Marshal(s)
		_ = json.Unmarshal(encoded, &want)
		if err := json.Unmarshal(text.JSON(encoded), &got); err != nil || got != want || !inert(string(text.JSON(encoded))) {
			t.Errorf("JSON gave %s: %v", text.JSON(encoded), err)
		}
	})
}

func TestAShellSplitsACommandIntoItsWords(t *testing.T) {
	words := []string{"a b", "$(exit 1)", `'"`, "", "*", "~"}
	got, err := exec.Command("sh", "-c", `printf '%s|' `+text.Command(words...)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
