package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// action is how one kind of change looks and is spoken of.
type action struct {
	verb        string
	symbol      string
	hue         color.Attribute
	doing, done string
}

// actions are in the order of a summary. A row with several changes looks like the first of them here.
var actions = []action{
	{"delete", "x", color.FgRed, "deleting", "deleted"},
	{"hold", "!", color.FgMagenta, "holding", "held"},
	{"release", "!", color.FgCyan, "releasing", "released"},
	{"close", "!", color.FgCyan, "closing", "closed"},
	{"suspend", "-", color.FgYellow, "suspending", "suspended"},
	{"freeze", "-", color.FgYellow, "freezing", "frozen"},
	{"resume", "+", color.FgGreen, "resuming", "resumed"},
	{"update", "~", color.FgBlue, "updating", "updated"},
}

// verbOf tells a freeze from a suspend. The two have one action in JSON and in the history.
func verbOf(a schema.Action, to schema.Phase) string {
	if a == schema.ActionSuspend && to == schema.Paused {
		return "freeze"
	}
	return string(a)
}

// actionOf returns the weightiest action among the changes.
func actionOf(changes ...reconcile.Change) action {
	var verbs []string
	for _, c := range changes {
		to := schema.Unknown
		if c.To != nil {
			to = *c.To
		}
		verbs = append(verbs, verbOf(c.Action, to))
	}
	if i := slices.IndexFunc(actions, func(a action) bool { return slices.Contains(verbs, a.verb) }); i >= 0 {
		return actions[i]
	}
	return action{verb: verbs[0], symbol: "?", doing: verbs[0], done: verbs[0]} // A newer server may have more actions.
}

// targetBeside is empty if the name is an address, which has the target in it.
func targetBeside(name string, address schema.Address) string {
	if strings.HasPrefix(name, address.Target+"/") {
		return ""
	}
	return address.Target
}

// changeRow has the name, the target, the transition and the reasons of one sandbox's changes.
func (p Printer) changeRow(changes ...reconcile.Change) []string {
	first, a := changes[0], actionOf(changes...)
	var transition string
	var reasons []string
	for _, c := range changes {
		if c.From != nil && c.To != nil {
			transition = words.Phase(*c.From) + " → " + words.Phase(*c.To)
		}
		// A new hold is reason enough for its stop.
		if c.From == nil || !c.Enforces || c.Violation || first.Action != schema.ActionHold {
			reasons = append(reasons, describeChange(c))
		}
		reasons = append(reasons, c.Effect)
	}
	return []string{
		p.paint(a.hue, a.symbol+" "+first.Name), p.plain(targetBeside(first.Name, first.Address)), transition,
		join(" ", p.paint(color.FgRed, setback(first.Outcome)), p.plain(join("; ", reasons...))),
	}
}

func (p Printer) changeRows(groups [][]reconcile.Change) (rows [][]string) {
	for _, group := range groups {
		rows = append(rows, p.changeRow(group...))
	}
	return rows
}

func describeChange(c reconcile.Change) string {
	switch {
	case c.Hold == nil:
		return c.Reason
	case c.Action == schema.ActionClose:
		return "close " + c.Hold.ID
	case c.Action == schema.ActionRelease && c.Hold.ReleaseReason == "" && c.Reason != "":
		return "release " + c.Hold.ID + ", placed for " + quote(c.Reason)
	}
	return join(" ", string(c.Action), c.Hold.ID, quote(c.Reason))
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

// bySandbox puts the changes of each sandbox into one row. A second transition, or a change
// that ended differently, starts another row.
func bySandbox(changes []reconcile.Change) (rows [][]reconcile.Change) {
	moves := func(c reconcile.Change) bool { return c.From != nil }
	for _, c := range changes {
		if n := len(rows) - 1; n >= 0 && rows[n][0].Name == c.Name && rows[n][0].Outcome == c.Outcome && (!moves(c) || !slices.ContainsFunc(rows[n], moves)) {
			rows[n] = append(rows[n], c)
		} else {
			rows = append(rows, []reconcile.Change{c})
		}
	}
	return rows
}

// condensed puts the changes into rows. An update that holds make to many sandboxes alike gets
// one row, at the end.
func condensed(changes []reconcile.Change) [][]reconcile.Change {
	type update struct {
		target, reason string
		outcome        schema.Outcome
	}
	updateOf := func(c reconcile.Change) (u update) {
		if c.Action == schema.ActionUpdate && c.Enforces {
			u = update{c.Address.Target, c.Reason, c.Outcome}
		}
		return u
	}
	var last [][]reconcile.Change
	shared := map[update]bool{}
	for _, group := range alike(changes, updateOf) {
		if all := group[0]; updateOf(all) != (update{}) && len(group) > Few {
			all.Name = words.Sandboxes(len(group))
			last, shared[updateOf(all)] = append(last, []reconcile.Change{all}), true
		}
	}
	own := slices.DeleteFunc(slices.Clone(changes), func(c reconcile.Change) bool { return shared[updateOf(c)] })
	return append(bySandbox(own), last...)
}

// changes prints a paragraph with a row for each sandbox that changes, and then the other rows.
func (p Printer) changes(changes []reconcile.Change, others ...[]string) {
	groups := condensed(changes)
	rows := append(p.changeRows(groups), others...)
	if len(rows) == 0 {
		return
	}
	p.Gap()
	g := measured(step, rows)
	for i, cells := range rows {
		p.row(g, cells)
		if i >= len(groups) {
			continue
		}
		if at := slices.IndexFunc(groups[i], func(c reconcile.Change) bool { return c.Command != "" }); at >= 0 {
			p.Verbatim("      command: " + groups[i][at].Command)
		}
	}
}

// sharedEffects takes out of the changes what all changes of one kind on one target do. It
// returns the rest, and a sentence for each kind, such as "Each suspend on docker keeps files."
func sharedEffects(changes []reconcile.Change) (rest []reconcile.Change, sentences []string) {
	rest = slices.Clone(changes)
	var tried []*reconcile.Change
	for i := range rest {
		if c := &rest[i]; c.Outcome == schema.Refused || c.Outcome == schema.Skipped || c.Outcome == schema.Errored {
			c.Effect = ""
		} else {
			tried = append(tried, c)
		}
	}
	for _, group := range alike(tried, func(c *reconcile.Change) [2]string { return [2]string{actionOf(*c).verb, c.Address.Target} }) {
		shared := clauses(group[0].Effect)
		for _, c := range group {
			own := clauses(c.Effect)
			shared = slices.DeleteFunc(shared, func(clause string) bool { return !slices.Contains(own, clause) })
		}
		if len(shared) == 0 {
			continue
		}
		for _, c := range group {
			c.Effect = join("; ", slices.DeleteFunc(clauses(c.Effect), func(clause string) bool { return slices.Contains(shared, clause) })...)
		}
		subject := fmt.Sprintf("The %s of %s", actionOf(*group[0]).verb, group[0].Name)
		if len(group) > 1 {
			subject = fmt.Sprintf("Each %s on %s", actionOf(*group[0]).verb, group[0].Address.Target)
		}
		last := len(shared) - 1
		sentences = append(sentences, subject+" "+join(", and ", join(", ", shared[:last]...), shared[last])+".")
	}
	return rest, sentences
}

// clauses splits an effect, such as "keeps files; loses processes".
func clauses(effect string) []string {
	if effect == "" {
		return nil
	}
	return strings.Split(effect, "; ")
}
