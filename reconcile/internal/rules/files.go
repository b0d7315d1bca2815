package rules

import (
	"slices"

	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Files says which parts of the files may be acted on.
type Files struct {
	// Broken files ask for nothing, so only the recorded holds are enforced.
	Broken bool
	// HoldsDir, if set, is the only folder whose files may release or close a hold, and
	// InHoldsDir reports whether a file is in it.
	HoldsDir   string
	InHoldsDir func(file string) bool
}

// FromFiles plans what the files ask of a sandbox. Their Active holds count even if the
// sandbox is not selected.
func FromFiles(f *Facts, r Request, files Files) *Plan {
	if files.Broken {
		return Decide(f, r)
	}
	inFull := f.Selected && f.Conflict == nil
	var misplaced []schema.DeclaredHold
	for _, h := range f.Declared.Holds {
		recorded := func(record schema.Record) bool { return record.ID == h.ID && record.State >= h.State }
		switch {
		case h.State == schema.Active, inFull && (files.HoldsDir == "" || files.InHoldsDir(h.At.File)):
			r.Holds = append(r.Holds, h)
		case inFull && !slices.ContainsFunc(f.Holds, recorded):
			misplaced = append(misplaced, h)
		}
	}
	r.Holds = furthest(r.Holds)
	if inFull && !f.exempt() {
		r.Mode, r.Settings = f.mode(r.Now), true
		r.Why = "mode is " + string(r.Mode)
		if f.Declared.Schedule != nil {
			r.Why, r.Scheduled = "schedule: "+f.Declared.Schedule.String(), true
		}
	}
	r.noStart = len(misplaced) > 0
	p := Decide(f, r)
	for _, h := range misplaced {
		p.note(report.Problemf(report.CodeAgainstFiles, "%s declares %s %s, but that counts only in a file under %s",
			h.At, h.ID, h.State, files.HoldsDir).About(h.ID))
	}
	return p
}

// ForStatus returns a plan with no steps, that says what is wanted and what is wrong.
// A hold counts from when a file declares it, but a release only once it has been applied.
func ForStatus(f *Facts, r Request, files Files) *Plan {
	asFiled := FromFiles(f, r, files)
	r = asFiled.Request
	r.Holds = onlyActive(r.Holds)
	p := Decide(f, r)
	p.Steps, p.Problems, p.Request.Explicit = nil, asFiled.Problems, true
	for i := range p.Problems {
		p.Problems[i].Severity = report.Warning
	}
	for _, pending := range asFiled.Steps {
		if pending.Hold != nil {
			p.notef(report.CodeNotice, "the files declare %s %s, which has not been applied", pending.Hold.ID, pending.Hold.State)
		}
	}
	if f.Seen.Phase == schema.Unknown {
		p.notef(report.CodeUnreachable, "it is %s", Describe(f.Seen))
	} else if f.Seen.Phase == schema.Missing && !f.InFiles() && len(f.Holds)+len(f.Intents) == 0 {
		p.note(f.notFound())
	}
	return p
}
