package render

import (
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile"
)

// mostAffected is how many names follow a problem that many sandboxes share.
const mostAffected = 50

// SplitWarnings separates the problems that fail a command from those that do not.
func SplitWarnings(problems []reconcile.Problem) (errs, warnings []reconcile.Problem) {
	for _, problem := range problems {
		if problem.Severity == reconcile.Warning {
			warnings = append(warnings, problem)
		} else {
			errs = append(errs, problem)
		}
	}
	return errs, warnings
}

// Problems prints each problem after its severity, and each fact only once.
func (p Printer) Problems(problems []reconcile.Problem) {
	type kind struct {
		severity reconcile.Severity
		words    string
	}
	groups := alike(withoutRepeatedCauses(problems), func(problem reconcile.Problem) kind {
		if problem.Name == "" || problem.File != "" {
			return kind{problem.Severity, problem.Error()}
		}
		return kind{problem.Severity, problem.Message}
	})
	for _, group := range groups {
		p.problem(group)
	}
}

// problem prints problems that differ only in their sandbox.
func (p Printer) problem(group []reconcile.Problem) {
	problem := group[0]
	var names []string
	for _, one := range group {
		names = append(names, one.Name)
	}
	names = slices.Compact(names)
	switch {
	case len(names) > Few:
		problem.Name = words.Sandboxes(len(names))
	case len(names) == 1 && strings.HasPrefix(problem.Message, problem.Name+" "):
		problem.Name = ""
	default:
		problem.Name = words.List(names)
	}
	hue := color.FgRed
	if problem.Severity == reconcile.Warning {
		hue = color.FgYellow
	}
	p.hang("", p.paint(hue, string(problem.Severity)+":")+" "+text.Escape(problem.Error()), step)
	if len(names) > Few {
		p.Linef("%sThey are %s.", step, words.Some(names, mostAffected))
	}
}

// withoutRepeatedCauses leaves the reason why a whole target is out of reach to the problem
// about that target. The problem of each sandbox on it would otherwise repeat the reason.
func withoutRepeatedCauses(problems []reconcile.Problem) []reconcile.Problem {
	problems = slices.Clone(problems)
	for _, whole := range problems {
		subject, cause, found := strings.Cut(whole.Message, ": ")
		if !found || whole.Name != "" || whole.Code != reconcile.CodeUnreachable {
			continue
		}
		cut := strings.NewReplacer(": "+cause, "", " ("+cause+")", "")
		for i, problem := range problems {
			// A name that could not be looked up has no target.
			onIt := problem.Address.Target == "" || strings.Contains(subject, "target "+problem.Address.Target+" ")
			if problem.Name != "" && onIt {
				problems[i].Message = cut.Replace(problem.Message)
			}
		}
	}
	return problems
}
