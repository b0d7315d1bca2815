package render

import (
	"slices"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Advice is something that the reader can type next.
type Advice struct {
	// Purpose reads like "To start it:".
	Purpose string
	// Commands are quoted for a shell already.
	Commands []string
}

// Outcome prints the result of a command on some sandboxes: where each stands now, what to
// type next, and what else the command did.
func (p Printer) Outcome(report *reconcile.Report, next ...Advice) {
	failed := map[string]bool{}
	for _, problem := range report.Problems {
		failed[problem.Name] = failed[problem.Name] || problem.Severity != reconcile.Warning
	}
	p.verdicts(report, func(s reconcile.Status, done []reconcile.Change) string {
		open := s.Held || len(holdIDs(s, schema.Released)) > 0
		if s.Phase == schema.Missing && failed[s.Name] && !open && len(done) == 0 {
			return "" // The error says that there is no such sandbox.
		}
		return p.stands(s, done)
	})
	p.Advise(next...)
	p.consequences(report)
}

// Advise prints each piece of advice as a paragraph.
func (p Printer) Advise(all ...Advice) {
	for _, advice := range all {
		p.Paragraph(advice.Purpose)
		for _, command := range advice.Commands {
			p.Verbatim(step + command)
		}
	}
}

// verdicts prints a sentence for the sandboxes that fare alike. The held ones that may still
// be running come first. describe returns what follows "is" or "are".
func (p Printer) verdicts(report *reconcile.Report, describe func(reconcile.Status, []reconcile.Change) string) {
	done := map[string][]reconcile.Change{}
	for _, c := range report.Changes {
		if c.Outcome == schema.Done {
			done[c.Name] = append(done[c.Name], c)
		}
	}
	type verdict struct{ name, words string }
	var urgent, others []verdict
	for _, s := range report.Sandboxes {
		switch v := (verdict{s.Name, describe(s, done[s.Name])}); {
		case s.Held && !s.Contained():
			urgent = append(urgent, v)
		case v.words != "":
			others = append(others, v)
		}
	}
	for _, group := range alike(append(urgent, others...), func(v verdict) string { return v.words }) {
		if len(group) == 1 {
			p.Linef("%s is %s.", group[0].name, group[0].words)
			continue
		}
		p.Linef("%s are %s:", words.Sandboxes(len(group)), group[0].words)
		for _, v := range group {
			p.Verbatim(step + v.name)
		}
	}
}

// stands says where a sandbox stands after the changes that were done to it.
func (p Printer) stands(s reconcile.Status, done []reconcile.Change) string {
	phase := words.Phase(s.Phase)
	var closed []string
	for _, c := range done {
		if c.Action == schema.ActionDelete {
			phase = "deleted"
		} else if c.Action == schema.ActionClose && c.Hold != nil {
			closed = append(closed, c.Hold.ID+" is now Closed")
		}
	}
	active, released := words.List(holdIDs(s, schema.Active)), holdIDs(s, schema.Released)
	var verdict string
	switch {
	case !s.Held:
		verdict = phase
	case !s.Contained() && s.Frozen:
		verdict = "held by " + active + ", and frozen but not stopped"
	case s.Phase == schema.Running:
		verdict = "held by " + active + ", but STILL RUNNING"
	case !s.Contained():
		verdict = "held by " + active + ", but MAY STILL BE RUNNING"
	case s.Phase == schema.Missing:
		verdict = "gone, and still held by " + active
	case s.StopConfirmed:
		verdict = "stopped and held by " + active
	default:
		verdict = "frozen and held by " + active
	}
	for i := range released {
		released[i] += " is Released"
	}
	return join("; ", slices.Concat([]string{verdict}, released, closed, p.remarks(s))...)
}

// consequences prints what a command did beyond what its verdicts say.
func (p Printer) consequences(report *reconcile.Report) {
	judged := map[string]bool{}
	for _, s := range report.Sandboxes {
		judged[s.Name] = true
	}
	// The verdicts have what became of the holds, and a problem explains each change that was not done.
	// A transition that is not confirmed may still have had its effects, so those are shown.
	changes := slices.DeleteFunc(slices.Clone(report.Changes), func(c reconcile.Change) bool {
		happened := c.Outcome == schema.Done || c.Outcome == schema.Open && c.From != nil
		return judged[c.Name] && !c.Violation && (c.Hold != nil || !happened)
	})
	changes, notes := sharedEffects(changes)
	p.changes(slices.DeleteFunc(changes, func(c reconcile.Change) bool {
		return judged[c.Name] && c.Action != schema.ActionUpdate && c.Effect == "" && c.Command == "" && !c.Violation
	}))
	notes = append(notes, evidenceLines(report.Evidence)...)
	if len(report.Changes) > 0 || report.Err() == nil {
		notes = append(notes, unguarded(report.Sandboxes)...)
	}
	p.Paragraph(notes...)
}

// Searched says where an operation has looked: always if it found nothing, and else where
// namespaces leave room for doubt.
func (p Printer) Searched(report *reconcile.Report, foundNothing bool) {
	inSome := func(s reconcile.Search) bool { return len(s.Namespaces) > 0 && s.Namespaces[0] != schema.AllNamespaces }
	if len(report.Searched) == 0 || !foundNothing && !slices.ContainsFunc(report.Searched, inSome) {
		return
	}
	line := "Looked in " + report.Where() + "."
	if slices.ContainsFunc(report.Searched, inSome) {
		line += " Other namespaces were not searched."
	}
	p.Linef("%s", line)
}
