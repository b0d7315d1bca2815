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

	"github.com/sandhold/sandhold/internal/base/text"
)

// FormatVersion is in every JSON document.
const FormatVersion = 1

// Few is how many sandboxes the text names in a sentence, or shows in full. More get a line each.
const Few = 3

// Printer writes text for people.
type Printer struct {
	Out   io.Writer
	Color bool
	// Width is the column at which text is wrapped. With 0 it is not, so that grep finds whole facts.
	Width int
	// Now decides whether a date needs its year.
	Now time.Time
}

// Linef prints one line of prose, wrapped to fit. Its arguments may be anyone's text.
func (p Printer) Linef(format string, args ...any) {
	line := text.Escape(fmt.Sprintf(format, args...))
	body := strings.TrimLeft(line, " ")
	indent := line[:len(line)-len(body)]
	p.hang(indent, body, indent)
}

// Verbatim prints a line that may be copied, such as a command, and so is never wrapped.
func (p Printer) Verbatim(line string) { fmt.Fprintln(p.Out, text.Escape(line)) }

// Bullets prints an indented list, with the symbol before each item.
func (p Printer) Bullets(symbol string, items []string) {
	for _, item := range items {
		p.hang(step+symbol+" ", text.Escape(item), step+step)
	}
}

// Gap prints an empty line.
func (p Printer) Gap() { fmt.Fprintln(p.Out) }

// Paragraph prints lines of prose after an empty line, if there are any.
func (p Printer) Paragraph(lines ...string) {
	if len(lines) > 0 {
		p.Gap()
	}
	for _, line := range lines {
		p.Linef("%s", line)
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
