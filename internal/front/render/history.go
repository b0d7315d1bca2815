package render

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// History prints a table of events.
func (p Printer) History(events []schema.Event) {
	if len(events) == 0 {
		p.Linef("No history.")
		return
	}
	rows := [][]string{{"TIME (UTC)", "SANDBOX", "ACTION", "OUTCOME", "ACTOR", "REASON"}}
	for _, e := range events {
		when := "-"
		if !e.Time.IsZero() {
			when = e.Time.UTC().Format(time.DateTime)
		}
		rows = append(rows, []string{
			when, p.plain(cmp.Or(e.Key, e.Address.String())), p.plain(act(e)), p.plain(string(e.Outcome)),
			p.plain(cmp.Or(e.Actor, "-")), p.plain(join("; ", e.Reason, e.Detail)),
		})
	}
	p.table("", rows)
}

// Timeline prints one sandbox's events, day by day.
func (p Printer) Timeline(events []schema.Event) {
	day := ""
	for _, e := range events {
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
