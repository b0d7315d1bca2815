package render

import (
	"fmt"
	"slices"
	"time"

	"github.com/fatih/color"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// action is how one kind of change looks and is spoken of.
type action struct {
	schema.Action
	symbol      string
	hue         color.Attribute
	doing, done string
}

// actions are in the order of a summary.
var actions = []action{
	{schema.ActionHold, "!", color.FgMagenta, "holding", "held"},
	{schema.ActionRelease, "!", color.FgCyan, "releasing", "released"},
	{schema.ActionClose, "!", color.FgCyan, "closing", "closed"},
	{schema.ActionSuspend, "-", color.FgYellow, "suspending", "suspended"},
	{schema.ActionResume, "+", color.FgGreen, "resuming", "resumed"},
	{schema.ActionDelete, "x", color.FgRed, "deleting", "deleted"},
	{schema.ActionUpdate, "~", color.FgBlue, "updating", "updated"},
}

var freezing = action{"freeze", "-", color.FgYellow, "freezing", "frozen"}

func actionOf(c reconcile.Change) action {
	if c.To != nil && *c.To == schema.Paused {
		return freezing
	}
	if i := slices.IndexFunc(actions, func(a action) bool { return a.Action == c.Action }); i >= 0 {
		return actions[i]
	}
	return action{Action: c.Action, symbol: "?", doing: string(c.Action), done: string(c.Action)}
}

// transitionWidth fits "Suspended → Running", so that the reasons line up.
const transitionWidth = 19

func (p Printer) changeRow(c reconcile.Change) []string {
	a := actionOf(c)
	var what string
	switch {
	case c.Hold != nil:
		what = join("   ", join(" ", string(c.Action), c.Hold.ID, quote(c.Reason)), c.Effect)
	case c.From != nil && c.To != nil:
		what = fmt.Sprintf("%-*s   %s", transitionWidth, c.From.String()+" → "+c.To.String(), join("; ", c.Reason, c.Effect))
	default:
		what = c.Reason
	}
	return []string{p.paint(a.hue, a.symbol+" "+c.Name), p.plain(c.Address.Target), join(" ", p.paint(color.FgRed, setback(c.Outcome)), p.plain(what))}
}

// setback marks a row that did not come true.
func setback(outcome schema.Outcome) string {
	switch outcome {
	case "", schema.Done:
		return ""
	case schema.Open:
		return "[not confirmed]"
	default:
		return "[" + string(outcome) + "]"
	}
}

func quote(reason string) string {
	if reason == "" {
		return ""
	}
	return `"` + reason + `"`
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

func (p Printer) standingRow(s reconcile.Status) []string {
	hold := s.Holds[0]
	why := "released from " + hold.ID + "; not started until that is closed"
	if s.Held {
		why = p.heldBy(hold)
		if hold.DeclaredAt == "" && hold.ID != "" {
			why += ", not in the files"
		}
	}
	return []string{p.plain("= " + s.Name), p.plain(s.Address.Target), p.plain(fmt.Sprintf("%-*s   %s", transitionWidth, "stays "+s.Phase.String(), why))}
}

func (p Printer) heldBy(hold reconcile.Hold) string {
	switch {
	case hold.ID == "":
		return "counts as held: its marker cannot be read"
	case hold.CreatedAt.IsZero():
		return "held by " + hold.ID
	}
	return "held by " + hold.ID + " since " + p.moment(hold.CreatedAt)
}

// Changes prints a row for each change, and reports whether there were any.
func (p Printer) Changes(changes []reconcile.Change, also ...reconcile.Status) bool {
	var rows [][]string
	for _, c := range changes {
		rows = append(rows, p.changeRow(c))
	}
	for _, s := range also {
		rows = append(rows, p.standingRow(s))
	}
	for i, line := range align(rows) {
		fmt.Fprintln(p.Out, "  "+line)
		if i < len(changes) && changes[i].Command != "" {
			fmt.Fprintln(p.Out, "      command:", p.plain(changes[i].Command))
		}
	}
	if len(rows) > 0 {
		fmt.Fprintln(p.Out)
	}
	return len(rows) > 0
}

// Plan prints what would change.
func (p Printer) Plan(report *reconcile.Report) {
	p.Changes(report.Changes, standing(report)...)
	p.evidence(report.Evidence)
	p.due(report.Due)
	p.Linef("%s", summary(report, "Plan"))
	if count := deletions(report); count > 0 {
		fmt.Fprintln(p.Out, p.paint(color.FgRed, destruction(count)))
	}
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
	return fmt.Sprintf("Destroys %s, with storage. That cannot be undone.", Count(count, "sandbox", "sandboxes"))
}

// mostDue is how many rows of what is due the text has.
const mostDue = 20

func (p Printer) due(all []reconcile.Due) {
	if len(all) == 0 {
		return
	}
	p.Linef("Due later:")
	p.table("  ", p.dueRows(all[:min(len(all), mostDue)]))
	if len(all) > mostDue {
		p.Linef("  and %d more, which status and -o json show", len(all)-mostDue)
	}
	fmt.Fprintln(p.Out)
}

func (p Printer) dueRows(all []reconcile.Due) (rows [][]string) {
	for _, due := range all {
		a := actionOf(reconcile.Change{Action: due.Action})
		what := join("; ", fmt.Sprintf("%s at %s", due.Action, due.Time.UTC().Format(time.RFC3339)), due.Reason, p.describeLease(due.Lease))
		rows = append(rows, []string{p.paint(a.hue, a.symbol+" "+due.Name), p.plain(due.Address.Target), p.plain(what)})
	}
	return rows
}

// Applied prints what was changed.
func (p Printer) Applied(report *reconcile.Report) {
	p.Changes(report.Changes, standing(report)...)
	p.evidence(report.Evidence)
	p.Linef("%s", summary(report, "Applied"))
}

// summary counts a report, as in "Plan: 1 to hold, 1 to suspend. 1 held, 37 unchanged."
func summary(report *reconcile.Report, heading string) string {
	counts := map[string]int{}
	var labels []string
	for _, a := range append(slices.Clone(actions), freezing) {
		labels = append(labels, "to "+string(a.Action), a.done)
	}
	labels = append(labels, "not confirmed", string(schema.Errored), string(schema.Refused), string(schema.Skipped))
	for _, c := range report.Changes {
		switch a := actionOf(c); c.Outcome {
		case "":
			counts["to "+string(a.Action)]++
		case schema.Done:
			counts[a.done]++
		case schema.Open:
			counts["not confirmed"]++
		default:
			counts[string(c.Outcome)]++
		}
	}
	list := func(counts map[string]int, labels ...string) string {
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

	rest := map[string]int{"unchanged": report.Unchanged}
	for _, s := range standing(report) {
		rest[map[bool]string{true: "held", false: "released"}[s.Held]]++
	}
	first := heading + ": " + list(counts, labels...)
	if len(report.Changes) == 0 {
		first = "No changes."
	}
	incomplete := ""
	if slices.ContainsFunc(report.Problems, func(p reconcile.Problem) bool { return p.Severity != reconcile.Warning }) {
		incomplete = "Not everything is as declared: see the problems."
	}
	return join(" ", first, list(rest, "held", "released", "unchanged"), incomplete)
}
