package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fatih/color"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// mostDue is how many rows of what is due the text has.
const mostDue = 20

// Plan prints what would change.
func (p Printer) Plan(report *reconcile.Report) {
	p.converged(report, "Plan")
	if len(report.Due) > 0 {
		p.Paragraph("Due later:")
		p.table(step, p.dueRows(report.Due[:min(len(report.Due), mostDue)]))
	}
	if more := len(report.Due) - mostDue; more > 0 {
		p.Linef("%sand %d more, which status and -o json show", step, more)
	}
	if count := deletions(report); count > 0 {
		p.Gap()
		p.hang("", p.paint(color.FgRed, destruction(count)), "")
	}
}

// Applied prints what was changed.
func (p Printer) Applied(report *reconcile.Report) { p.converged(report, "Applied") }

func (p Printer) converged(report *reconcile.Report, heading string) {
	p.Linef("%s", summary(report, heading))
	changes, effects := sharedEffects(report.Changes)
	p.changes(changes, p.standingRows(report)...)
	p.Paragraph(append(effects, evidenceLines(report.Evidence)...)...)
}

// standing returns the sandboxes with an open hold that no row of changes accounts for.
func standing(report *reconcile.Report) []reconcile.Status {
	changing := map[string]bool{}
	for _, c := range report.Changes {
		changing[c.Name] = changing[c.Name] || c.Outcome != schema.Refused && c.Action != schema.ActionUpdate
	}
	return slices.DeleteFunc(slices.Clone(report.Sandboxes), func(s reconcile.Status) bool {
		return changing[s.Name] || len(s.Holds) == 0 || s.Holds[0].State == schema.Closed
	})
}

func (p Printer) standingRows(report *reconcile.Report) (rows [][]string) {
	for _, s := range standing(report) {
		hold := s.Holds[0]
		why := "held by " + hold.ID
		switch {
		case !s.Held:
			why = hold.ID + " is Released, not yet Closed"
		case hold.ID == "":
			why = "counts as held: its marker cannot be read"
		case hold.DeclaredAt == "":
			why += ", not in the files"
		}
		rows = append(rows, []string{p.plain("= " + s.Name), p.plain(targetBeside(s.Name, s.Address)), "stays " + words.Phase(s.Phase), p.plain(why)})
	}
	return rows
}

// deletions counts those that a plan is yet to make.
func deletions(report *reconcile.Report) (count int) {
	for _, c := range report.Changes {
		if c.Action == schema.ActionDelete && c.Outcome == "" {
			count++
		}
	}
	return count
}

func destruction(count int) string {
	return fmt.Sprintf("Destroys %s, with storage. That cannot be undone.", words.Sandboxes(count))
}

func (p Printer) dueRows(all []reconcile.Due) (rows [][]string) {
	for _, due := range all {
		a := actionOf(reconcile.Change{Action: due.Action})
		what := join("; ", fmt.Sprintf("%s at %s", due.Action, due.Time.UTC().Format(time.RFC3339)), due.Reason, p.describeLease(due.Lease))
		rows = append(rows, []string{p.paint(a.hue, a.symbol+" "+due.Name), p.plain(targetBeside(due.Name, due.Address)), p.plain(what)})
	}
	return rows
}

// summary counts a report, as in "Plan: 1 to hold, 1 to suspend. 1 still held, 37 unchanged."
func summary(report *reconcile.Report, heading string) string {
	const unconfirmed = "not confirmed"
	var labels []string
	for _, a := range actions {
		labels = append(labels, "to "+a.verb, a.done)
	}
	labels = append(labels, unconfirmed, string(schema.Errored), string(schema.Refused), string(schema.Skipped))
	counts := map[string]int{"unchanged": report.Unchanged}
	for _, c := range report.Changes {
		a := actionOf(c)
		counts[cmp.Or(map[schema.Outcome]string{"": "to " + a.verb, schema.Done: a.done, schema.Open: unconfirmed}[c.Outcome], string(c.Outcome))]++
	}
	for _, s := range standing(report) {
		counts[map[bool]string{true: "still held", false: "released but not closed"}[s.Held]]++
	}

	var verdict string
	unreadable := func(p reconcile.Problem) bool {
		return p.Code == reconcile.CodeInvalidFiles && p.Name == "" && p.Severity != reconcile.Warning
	}
	switch troubled := report.Err() != nil; {
	case len(report.Changes) == 0 && slices.ContainsFunc(report.Problems, unreadable):
		verdict = "The files have errors, so sandhold only enforces holds."
	case len(report.Changes) == 0 && troubled:
		verdict = "There are problems. Apart from them, there is nothing to change."
	case len(report.Changes) == 0:
		verdict = "No changes."
	case troubled:
		verdict = heading + ", with problems: " + tally(counts, labels...)
	default:
		verdict = heading + ": " + tally(counts, labels...)
	}
	return join(" ", verdict, tally(counts, "still held", "released but not closed", "unchanged"))
}

// tally reads like "2 Running, 1 Suspended." It is empty if all the counts are 0.
func tally(counts map[string]int, labels ...string) string {
	var parts []string
	for _, label := range labels {
		if n := counts[label]; n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", label))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return join(", ", parts...) + "."
}
