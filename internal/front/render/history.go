package render

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	prettytext "github.com/jedib0t/go-pretty/v6/text"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// History prints a table of events. It goes through them twice, first to measure the
// columns, so that it need not keep them.
func (p Printer) History(events iter.Seq[schema.Event]) {
	heading := []string{"TIME (UTC)", "SANDBOX", "ACTION", "OUTCOME", "ACTOR", "REASON"}
	widths := make([]int, len(heading)-1)
	measure := func(cells []string) {
		for i := range widths {
			widths[i] = max(widths[i], columnsOf(cells[i]))
		}
	}
	for e := range events {
		measure(p.historyRow(e))
	}
	if widths[0] == 0 {
		p.Linef("No history.")
		return
	}
	measure(heading)
	printRow := func(cells []string) {
		for i, width := range widths {
			cells[i] += strings.Repeat(" ", max(0, width-columnsOf(cells[i])))
		}
		fmt.Fprintln(p.Out, strings.TrimRight(strings.Join(cells, "   "), " "))
	}
	printRow(heading)
	for e := range events {
		printRow(p.historyRow(e))
	}
}

// columnsOf returns how wide escaped text is on a terminal. Only text beyond ASCII needs measuring.
func columnsOf(cell string) int {
	if utf8.RuneCountInString(cell) == len(cell) {
		return len(cell)
	}
	return prettytext.StringWidth(cell)
}

func (p Printer) historyRow(e schema.Event) []string { return historyCells(e, p.plain) }

// MarkdownHistory prints a heading and a table for a report, one event at a time. The
// subject is the name or the hold ID that was asked for, if any.
func (p Printer) MarkdownHistory(subject string, events iter.Seq[schema.Event]) {
	fmt.Fprintf(p.Out, "### %s\n\n", join(" of ", "History", text.Cell(subject)))
	const tableHead = "| Time (UTC) | Sandbox | Action | Outcome | Actor | Reason |\n|---|---|---|---|---|---|\n"
	unprinted := tableHead
	for e := range events {
		fmt.Fprintf(p.Out, "%s| %s |\n", unprinted, strings.Join(historyCells(e, text.Cell), " | "))
		unprinted = ""
	}
	if unprinted != "" {
		p.Linef("No history.")
	}
}

// historyCells passes whatever is not sandhold's own text through inert.
func historyCells(e schema.Event, inert func(string) string) []string {
	when := "-"
	if !e.Time.IsZero() {
		when = e.Time.UTC().Format(time.DateTime)
	}
	return []string{
		when, inert(cmp.Or(e.Key, e.Address.String())), inert(act(e)), inert(string(e.Outcome)),
		inert(cmp.Or(e.Actor, "-")), inert(join("; ", e.Reason, e.Detail)),
	}
}

// JSONWithEvents writes the object head as [JSON] does, with the field "events" at its end.
// It keeps one event in memory at a time.
func JSONWithEvents(w io.Writer, head any, events iter.Seq[schema.Event]) error {
	var encoded strings.Builder
	if err := JSON(&encoded, head, true); err != nil {
		return err
	}
	fmt.Fprint(w, strings.TrimSuffix(encoded.String(), "\n}\n"), ",\n  \"events\": [")
	const newLine = "\n    "
	separator, ending := newLine, "]\n}\n"
	for e := range events {
		encoded.Reset()
		if err := JSON(&encoded, e, true); err != nil {
			return err
		}
		if _, err := fmt.Fprint(w, separator, strings.ReplaceAll(strings.TrimSpace(encoded.String()), "\n", newLine)); err != nil {
			return err
		}
		separator, ending = ","+newLine, "\n  ]\n}\n"
	}
	_, err := fmt.Fprint(w, ending)
	return err
}

// Timeline prints one sandbox's events, day by day.
func (p Printer) Timeline(events iter.Seq[schema.Event]) {
	day := ""
	for e := range events {
		date, clock := "At a time that its marker does not keep", "        "
		if !e.Time.IsZero() {
			date, clock = e.Time.UTC().Format("Monday 2 January 2006 (MST)"), e.Time.UTC().Format(time.TimeOnly)
		}
		if date != day {
			day = date
			p.Linef("%s", date)
		}
		ending := ""
		switch {
		case e.Outcome == schema.Open:
			ending = "still open"
		case !e.EndedAt.IsZero():
			ending = fmt.Sprintf("%s after %s, seen %s", e.Outcome, e.EndedAt.Sub(e.Time).Round(time.Second/10), e.Phase)
		}
		p.Linef("  %s  %s", clock, join(": ", join(" by ", act(e), e.Actor), e.Reason))
		commit := ""
		if e.Commit != "" {
			commit = fmt.Sprintf("commit %.12s", e.Commit)
		}
		if more := join("; ", ending, e.Detail, commit, e.RunURL); more != "" {
			p.Linef("            %s", more)
		}
	}
}

func act(e schema.Event) string {
	switch {
	case e.Violation:
		return string(e.Action) + " (violation)"
	case e.Action == schema.ActionHold || e.Action == schema.ActionRelease || e.Action == schema.ActionClose:
		return string(e.Action) + " " + e.HoldID
	}
	return string(e.Action)
}
