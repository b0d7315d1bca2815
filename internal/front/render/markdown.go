package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// GitHub refuses a comment of more than 65,536 characters. The nine sections share less
// than 60,000 bytes, which leaves room for their headings and for the longest fences.
const (
	sectionBytes = 6_200
	lineRunes    = 400
	wrapRunes    = 120
)

// Markdown writes a plan or its result for a pull-request comment. Whatever is not
// sandhold's own text stands in code blocks, where it links to and mentions nothing.
func (p Printer) Markdown(report *reconcile.Report, heading string) {
	p.Color, p.Width = false, 0
	var releases, holds, deletes, others []reconcile.Change
	var commands [][]string
	shown := map[[2]string]bool{} // An update and a resume of one sandbox have the same command.
	for _, c := range report.Changes {
		if key := [2]string{c.Name, c.Command}; c.Command != "" && !shown[key] {
			shown[key] = true
			commands = append(commands, []string{p.plain("+ " + c.Name), p.plain(targetBeside(c.Name, c.Address)), p.plain(c.Command)})
		}
		switch {
		case c.Action == schema.ActionDelete:
			deletes = append(deletes, c)
		case c.Action == schema.ActionRelease || c.Action == schema.ActionClose:
			releases = append(releases, c)
		case c.Enforces:
			holds = append(holds, c)
		default:
			others = append(others, c)
		}
	}
	errs, warnings := SplitWarnings(withoutRepeatedCauses(report.Problems))

	fmt.Fprintf(p.Out, "### sandhold\n\n**%s**\n", summary(report, heading))
	if len(deletes) > 0 {
		fmt.Fprintf(p.Out, "\n> [!CAUTION]\n> %s\n", destruction(len(deletes)))
	}
	section(p.Out, "Problems", problemRows(errs), shorten)
	// Releases go first: they are what a reviewer must not miss when the list is cut short.
	section(p.Out, "Holds and releases", p.changeRows(bySandbox(slices.Concat(releases, holds))), shorten)
	section(p.Out, "Evidence", p.evidenceRows(report.Evidence), shorten)
	section(p.Out, "Destruction", p.changeRows(bySandbox(deletes)), shorten)
	section(p.Out, "Commands to be run", commands, wrap)
	section(p.Out, "Warnings", problemRows(warnings), shorten)
	section(p.Out, "Other changes", p.changeRows(bySandbox(others)), shorten)
	section(p.Out, "Held or released, and staying so", p.standingRows(report), shorten)
	section(p.Out, "Due later", p.dueRows(report.Due), shorten)
}

func problemRows(problems []reconcile.Problem) (rows [][]string) {
	for _, problem := range problems {
		rows = append(rows, []string{string(problem.Severity) + ":", text.Escape(problem.Error())})
	}
	return rows
}

func shorten(line string) string {
	if runes := []rune(line); len(runes) > lineRunes {
		return string(runes[:lineRunes]) + "…"
	}
	return line
}

// wrap keeps the whole line, since the end of a command matters as much as its start.
func wrap(line string) string {
	var pieces []string
	for piece := range slices.Chunk([]rune(line), wrapRunes) {
		pieces = append(pieces, string(piece))
	}
	return strings.Join(pieces, "\n+     ")
}

// section shows as many rows as it has room for, each as fit makes it.
func section(w io.Writer, title string, rows [][]string, fit func(string) string) {
	if len(rows) == 0 {
		return
	}
	var shown []string
	size := 0
	var table strings.Builder
	Printer{Out: &table}.table("", rows[:min(len(rows), sectionBytes/16)])
	for line := range strings.Lines(table.String()) {
		line = fit(strings.TrimSuffix(line, "\n"))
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
