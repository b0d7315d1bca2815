package text

import (
	"strings"
	"unicode"
)

// fullWidth is the distance from an ASCII character to its full-width form, which a chat does not treat as
// markup.
const fullWidth = '！' - '!'

// Chat returns s as one line in which Slack, Mattermost and Discord find no mention, link, emoji or markup.
// The three have no common way to escape a character, so Chat replaces it with one that looks alike. Do not
// begin a line with the result, because Chat does not defuse a list or a heading.
func Chat(s string) string {
	runes := []rune(" " + Escape(s) + " ")
	var b strings.Builder
	for i := 1; i < len(runes)-1; i++ {
		r, before, after := runes[i], runes[i-1], runes[i+1]
		switch {
		case strings.ContainsRune("@#&<>[]*~`|$\\", r),
			r == '_' && (!inWord(before) || !inWord(after)),
			r == ':' && after != ' ':
			r += fullWidth
		case r == '.' && unicode.IsLetter(after): // A bare domain becomes a link.
			r = '․'
		}
		b.WriteRune(r)
	}
	return b.String()
}

func inWord(r rune) bool { return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
