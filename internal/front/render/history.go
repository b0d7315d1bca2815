package render

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/schema"
)

// History prints a table of events. It goes through them twice, first to measure the
// columns, so that it need not keep them.
func (p Printer) History(events iter.Seq[schema.Event]) {
	cells := func(e schema.Event) []string {
		return []string{
			timeOf(e), p.plain(cmp.Or(e.Key, e.Address.String())), p.plain(act(e)), p.plain(cmp.Or(e.Actor, "-")),
			join(" ", p.paint(color.FgRed, setback(e.Outcome)), p.plain(reasonOf(e))),
		}
	}
	var g grid
	for e := range told(events) {
		g.measure(cells(e))
	}
	if g.widths == nil {
		p.Linef("No history.")
		return
	}
	p.row(&g, g.head([]string{"TIME (UTC)", "SANDBOX", "ACTION", "BY", "REASON"}))
	for e := range told(events) {
		p.row(&g, cells(e))
	}
}

// told gives events the reason that a reader should see. A close, and a release that was given
// no reason, are stored with the reason for the hold, which would read as the reason for ending it.
func told(events iter.Seq[schema.Event]) iter.Seq[schema.Event] {
	return func(yield func(schema.Event) bool) {
		placedFor := map[[2]string]string{}
		for e := range events {
			switch hold := [2]string{e.Address.String(), e.HoldID}; {
			case e.Violation:
				e.Reason = "violation: " + e.Reason
			case e.Action == schema.ActionHold:
				placedFor[hold] = e.Reason
			case e.Action == schema.ActionClose, e.Action == schema.ActionRelease && placedFor[hold] == e.Reason:
				e.Reason = ""
				delete(placedFor, hold)
			}
			if !yield(e) {
				return
			}
		}
	}
}

// reasonOf sets sandhold's own detail apart from the reason, which may be a person's words.
func reasonOf(e schema.Event) string {
	if e.Detail == "" {
		return e.Reason
	}
	return join(" ", e.Reason, "("+e.Detail+")")
}

func timeOf(e schema.Event) string {
	if e.Time.IsZero() {
		return "-"
	}
	return e.Time.UTC().Format(time.DateTime)
}

// MarkdownHistory prints a heading and a table for a report, one event at a time. The
// subject is the name or the hold ID that was asked for, if any.
func (p Printer) MarkdownHistory(subject string, events iter.Seq[schema.Event]) {
	fmt.Fprintf(p.Out, "### %s\n\n", join(" of ", "History", text.Cell(subject)))
	const tableHead = "| Time (UTC) | Sandbox | Action | Outcome | Actor | Reason |\n|---|---|---|---|---|---|\n"
	unprinted := tableHead
	for e := range told(events) {
		cells := []string{timeOf(e)}
		for _, cell := range []string{cmp.Or(e.Key, e.Address.String()), act(e), string(e.Outcome), cmp.Or(e.Actor, "-"), reasonOf(e)} {
			cells = append(cells, text.Cell(cell))
		}
		fmt.Fprintf(p.Out, "%s| %s |\n", unprinted, strings.Join(cells, " | "))
		unprinted = ""
	}
	if unprinted != "" {
		p.Linef("No history.")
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
	g := &grid{indent: step, widths: []int{len(time.TimeOnly), leastRoom}}
	day := ""
	for e := range told(events) {
		date, clock := "At a time that its marker does not keep", ""
		if !e.Time.IsZero() {
			date, clock = e.Time.UTC().Format("Monday 2 January 2006 (MST)"), e.Time.UTC().Format(time.TimeOnly)
		}
		if date != day {
			day = date
			p.Linef("%s", date)
		}
		p.row(g, []string{clock, p.plain(join(": ", join(" by ", act(e), e.Actor), e.Reason))})
		ending, commit := "", ""
		switch {
		case e.Outcome == schema.Open:
			ending = "not seen to end"
		case !e.EndedAt.IsZero():
			ending = fmt.Sprintf("%s after %s, and seen %s", e.Outcome, e.EndedAt.Sub(e.Time).Round(time.Second/10), words.Phase(e.Phase))
		}
		if e.Commit != "" {
			commit = fmt.Sprintf("commit %.12s", e.Commit)
		}
		if more := join("; ", ending, e.Detail, commit, e.RunURL); more != "" {
			p.row(g, []string{"", p.plain(more)})
		}
	}
}

func act(e schema.Event) string {
	if e.Action == schema.ActionHold || e.Action == schema.ActionRelease || e.Action == schema.ActionClose {
		return string(e.Action) + " " + e.HoldID
	}
	if e.Outcome != schema.Done { // Its phase is then what was seen, and not what was intended.
		return string(e.Action)
	}
	return verbOf(e.Action, e.Phase)
}
