package text

import (
	"strings"
	"unicode"
)

// fullWidth is how far a character of ASCII is from its wide twin, which means nothing to a chat.
const fullWidth = '！' - '!'

// Chat returns s as one line in which Slack, Mattermost and Discord find no mention, link, emoji
// or markup. They share no way to escape a character, so it is replaced by one that looks alike.
// The line must not begin with s, since a list or a heading would be left as it is.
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
