package render

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	prettytext "github.com/jedib0t/go-pretty/v6/text"
	"github.com/mitchellh/go-wordwrap"

	"github.com/sandhold/sandhold/internal/base/text"
)

const (
	// gap separates columns, and step is one level of indentation.
	gap, step = "  ", "  "
	// leastRoom is the narrowest column into which a table wraps its text.
	leastRoom = 24
)

// hang prints lead and then body, which is escaped already. A body that is too wide goes on
// in further lines, which start with indent. No word is ever split, so paths and IDs can be copied.
func (p Printer) hang(lead, body, indent string) {
	room := p.Width - max(widthOf(lead), len(indent))
	if p.Width == 0 || widthOf(lead)+widthOf(body) <= p.Width {
		fmt.Fprintln(p.Out, strings.TrimRight(lead+body, " "))
		return
	}
	for line := range strings.SplitSeq(wordwrap.WrapString(body, uint(max(room, leastRoom))), "\n") {
		if !p.Color { // This may be a CI log, where what starts a line can be a command.
			line = text.Escape(line)
		}
		fmt.Fprintln(p.Out, strings.TrimRight(lead+line, " "))
		lead = indent
	}
}

// widthOf returns how wide escaped or painted text is on a terminal.
func widthOf(cell string) int {
	if utf8.RuneCountInString(cell) == len(cell) && !strings.Contains(cell, "\x1b") {
		return len(cell)
	}
	return prettytext.StringWidthWithoutEscSequences(cell)
}

// grid lays out a table. Rows are measured first and printed later, so that a long table
// need not be kept in memory. All cells are escaped already.
type grid struct {
	indent string
	// widths is 0 for a column that is empty in every row. Such a column is left out.
	widths []int
}

func (g *grid) measure(cells []string) {
	g.widths = append(g.widths, make([]int, max(0, len(cells)-len(g.widths)))...)
	for i, cell := range cells {
		g.widths[i] = max(g.widths[i], widthOf(cell))
	}
}

// head measures the heading, after the rows, and returns it without the titles of empty columns.
func (g *grid) head(titles []string) []string {
	titles = slices.Clone(titles)
	for i := range titles {
		if g.widths[i] == 0 {
			titles[i] = ""
		}
	}
	g.measure(titles)
	return titles
}

// aligned returns how many columns line up within a width. The rest of each row flows as text.
func (g *grid) aligned(width int) int {
	used, rest := len(g.indent), -len(gap)
	for _, w := range g.widths {
		rest += padded(w)
	}
	for i, w := range g.widths {
		used, rest = used+padded(w), rest-padded(w)
		if rest <= 0 || width > 0 && used+min(rest, leastRoom) > width {
			return i
		}
	}
	return 0
}

func padded(width int) int {
	if width == 0 {
		return 0
	}
	return width + len(gap)
}

func (p Printer) row(g *grid, cells []string) {
	aligned := g.aligned(p.Width)
	columns := []string{g.indent}
	for i, cell := range cells[:aligned] {
		columns = append(columns, cell, strings.Repeat(" ", padded(g.widths[i])-widthOf(cell)))
	}
	lead := strings.Join(columns, "")
	p.hang(lead, join(gap, cells[aligned:]...), strings.Repeat(" ", max(widthOf(lead), len(g.indent+step))))
}

func measured(indent string, rows [][]string) *grid {
	g := &grid{indent: indent}
	for _, cells := range rows {
		g.measure(cells)
	}
	return g
}

// table prints rows in columns.
func (p Printer) table(indent string, rows [][]string) {
	g := measured(indent, rows)
	for _, cells := range rows {
		p.row(g, cells)
	}
}

// titled prints a table that has at least one row, under a title for each column.
func (p Printer) titled(titles []string, rows [][]string) {
	p.table("", append([][]string{measured("", rows).head(titles)}, rows...))
}

// Table prints rows of anyone's text under a title for each column.
func (p Printer) Table(titles []string, rows [][]string) {
	escaped := make([][]string, len(rows))
	for i, cells := range rows {
		for _, cell := range cells {
			escaped[i] = append(escaped[i], text.Escape(cell))
		}
	}
	p.titled(titles, escaped)
}

// fields is a table of labels and their values.
type fields [][]string

// add gives a row to each value that is not empty, and the label to the first of them.
func (f *fields) add(label string, values ...string) {
	for _, value := range values {
		if value != "" {
			*f, label = append(*f, []string{label, text.Escape(value)}), ""
		}
	}
}

// alike sorts items into groups that have the same key, in the order in which the keys first appear.
func alike[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	place := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, seen := place[k]; !seen {
			place[k], groups = len(groups), append(groups, nil)
		}
		groups[place[k]] = append(groups[place[k]], item)
	}
	return groups
}

// join joins the parts that are not empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}
