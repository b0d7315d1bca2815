// Package text makes words from files, markers and engines safe to show. Nothing else
// in sandhold escapes text for a terminal, a CI log, Markdown or a shell.
package text

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
)

// ciCommands defuses the lines that CI runners obey. GitHub's "::name::" counts at the
// start of a line only; its older "##[name]" and Azure's "##vso[" count anywhere.
var (
	ciCommands     = strings.NewReplacer("##[", `##\x5b`, "##vso[", `##vso\x5b`)
	jsonCICommands = strings.NewReplacer("##[", `##\u005b`, "##vso[", `##vso\u005b`)
)

// Escape returns s as one line that no terminal or CI runner will act on. Control, bidirectional and other
// invisible characters, invalid UTF-8 and CI commands are written as escapes, as in a Go string.
func Escape(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	s = ciCommands.Replace(b.String())
	if strings.HasPrefix(strings.TrimSpace(s), "::") {
		s = strings.Replace(s, "::", `\x3a:`, 1)
	}
	return s
}

// JSON does for encoded JSON what [Escape] does for text, without changing what the JSON decodes to.
func JSON(encoded []byte) []byte {
	var b bytes.Buffer
	for _, r := range jsonCICommands.Replace(string(encoded)) {
		if r < utf8.RuneSelf-1 || unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.Bytes()
}

// Fence returns lines as a Markdown code block, which nothing in the lines can end. The lines must have been
// through [Escape].
func Fence(language string, lines []string) string {
	body, fence := strings.Join(lines, "\n"), "```"
	for strings.Contains(body, fence) {
		fence += fence
	}
	return fence + language + "\n" + body + "\n" + fence + "\n"
}

// Command returns a line that a POSIX shell splits into exactly these words.
func Command(words ...string) string { return shellescape.QuoteCommand(words) }

// Fit returns s as one line of at most limit bytes. It escapes s only if that is needed to
// make it a line of valid text, and marks a cut with an ellipsis.
func Fit(s string, limit int) string {
	const ellipsis = "…"
	if !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
		s = Escape(s)
	}
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}
