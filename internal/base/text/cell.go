package text

import "strings"

// cellBreakers replaces text that could end a code span or its table cell. Renderers disagree about a
// backslash before an escaped pipe, and about long runs of backticks, so those are written as hex escapes.
var cellBreakers = strings.NewReplacer(`\|`, `\x5c\|`, `|`, `\|`, "``", "`\\x60")

// Cell returns s as the content of a cell in a Markdown table. It is a code span, in which
// GitHub makes no link, mention, emoji or HTML of anything.
func Cell(s string) string {
	switch s = cellBreakers.Replace(strings.TrimSpace(Escape(s))); {
	case s == "":
		return ""
	case strings.Contains(s, "`"):
		return "`` " + s + " ``"
	}
	return "`" + s + "`"
}
