package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// GitHub refuses a comment of more than 65,536 characters. The five sections share less
// than 60,000 bytes, which leaves room for their headings and for the longest fences.
const (
	sectionBytes = 9_000
	lineRunes    = 400
)

// Markdown writes a plan or its result for a pull-request comment. Whatever is not
// sandhold's own text stands in code blocks, where it links to and mentions nothing.
func (p Printer) Markdown(report *reconcile.Report, heading string) {
	p.Color = false
	var releases, holds, deletes, others, held [][]string
	for _, c := range report.Changes {
		switch row := p.changeRow(c); {
		case c.Action == schema.ActionDelete:
			deletes = append(deletes, row)
		case c.Action == schema.ActionRelease || c.Action == schema.ActionClose:
			releases = append(releases, row)
		case c.Enforces:
			holds = append(holds, row)
		default:
			others = append(others, row)
		}
	}
	for _, s := range standing(report) {
		held = append(held, p.standingRow(s))
	}
	var problems [][]string
	for _, warnings := range []bool{false, true} {
		for _, problem := range report.Problems {
			if (problem.Severity == reconcile.Warning) == warnings {
				problems = append(problems, []string{string(problem.Severity) + ":", text.Escape(problem.Error())})
			}
		}
	}

	fmt.Fprintf(p.Out, "### sandhold\n\n**%s**\n", summary(report, heading))
	if len(deletes) > 0 {
		fmt.Fprintf(p.Out, "\n> [!CAUTION]\n> Destroys %s, with storage. That cannot be undone.\n", Count(len(deletes), "sandbox", "sandboxes"))
	}
	// Releases go first: they are what a reviewer must not miss when the list is cut short.
	section(p.Out, "Holds and releases", slices.Concat(releases, holds))
	section(p.Out, "Destruction", deletes)
	section(p.Out, "Problems", problems)
	section(p.Out, "Other changes", others)
	section(p.Out, "Held or released, and staying so", held)
}

func section(w io.Writer, title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var shown []string
	size := 0
	for _, line := range align(rows[:min(len(rows), sectionBytes/16)]) {
		if runes := []rune(line); len(runes) > lineRunes {
			line = string(runes[:lineRunes]) + "…"
		}
		if size += len(line) + 1; size > sectionBytes {
			break
		}
		shown = append(shown, line)
	}
	fmt.Fprintf(w, "\n#### %s (%d)\n\n%s", title, len(rows), text.Fence("diff", shown))
	if left := len(rows) - len(shown); left > 0 {
		fmt.Fprintf(w, "\n%d more are not shown. The text and JSON outputs have them all.\n", left)
	}
}
