// Package render shows reports as text, JSON and Markdown. Every word that is not
// sandhold's own passes through package text on the way.
package render

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/jedib0t/go-pretty/v6/table"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
)

// FormatVersion is in every JSON document.
const FormatVersion = 1

// Printer writes text for people.
type Printer struct {
	Out   io.Writer
	Color bool
	// Now decides whether a date needs its year.
	Now time.Time
}

// Linef prints one line. Its arguments may be anyone's text.
func (p Printer) Linef(format string, args ...any) {
	fmt.Fprintln(p.Out, text.Escape(fmt.Sprintf(format, args...)))
}

// Problems prints each on a line of its own, after its severity.
func (p Printer) Problems(problems []reconcile.Problem) {
	for _, problem := range problems {
		hue := color.FgRed
		if problem.Severity == reconcile.Warning {
			hue = color.FgYellow
		}
		fmt.Fprintln(p.Out, p.paint(hue, string(problem.Severity)+":"), text.Escape(problem.Error()))
	}
}

// paint escapes s and colours it.
func (p Printer) paint(hue color.Attribute, s string) string {
	if s = text.Escape(s); !p.Color || hue == color.Reset || s == "" {
		return s
	}
	c := color.New(hue)
	c.EnableColor()
	return c.Sprint(s)
}

func (p Printer) plain(s string) string { return p.paint(color.Reset, s) }

// align returns rows of cells that are escaped already, as lines in columns.
func align(rows [][]string) []string {
	if len(rows) == 0 {
		return nil
	}
	t := table.NewWriter()
	t.SetStyle(table.Style{Box: table.BoxStyle{PaddingRight: "   "}})
	for _, cells := range rows {
		row := make(table.Row, len(cells))
		for i, cell := range cells {
			row[i] = cell
		}
		// A table would pad every line to the longest last cell.
		t.AppendRow(append(row[:len(row)-1], "."))
	}
	lines := strings.Split(t.Render(), "\n")
	for i, cells := range rows {
		lines[i] = strings.TrimRight(strings.TrimSuffix(lines[i], ".   ")+cells[len(cells)-1], " ")
	}
	return lines
}

func (p Printer) table(indent string, rows [][]string) {
	for _, line := range align(rows) {
		fmt.Fprintln(p.Out, indent+line)
	}
}

// moment is a time to the minute, always in UTC, so that logs from anywhere agree.
func (p Printer) moment(t time.Time) string { return p.dated(t, "15:04 MST") }

// instant is a moment to the second, since a lease may last less than a minute.
func (p Printer) instant(t time.Time) string { return p.dated(t, "15:04:05 MST") }

func (p Printer) dated(t time.Time, clock string) string {
	if t.UTC().Year() == p.Now.UTC().Year() {
		return t.UTC().Format("2 Jan " + clock)
	}
	return t.UTC().Format("2 Jan 2006 " + clock)
}

// Count is n and its noun, such as "1 sandbox" or "2 sandboxes".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// JSON writes v as one document: indented, or else on one line.
func JSON(w io.Writer, v any, indent bool) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if indent {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := w.Write(text.JSON([]byte(encoded.String())))
	return err
}
