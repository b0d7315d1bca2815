package rules

import (
	"cmp"
	"slices"

	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Each function here plans one command. It refuses what that command may not ask for, and
// passes the rest to Decide.

// ForSuspend stops a sandbox, unless the files declare it Running.
func ForSuspend(f *Facts, r Request) *Plan {
	r.Mode = schema.ModeSuspended
	lease, leased := f.lease(r.Now)
	switch {
	case f.exempt() && !f.Named:
		return f.passOver(r)
	case f.mode(r.Now) == schema.ModeRunning && !f.Held() && !f.expired(r.Now):
		return Leave(f, r, f.againstFiles("suspended", schema.ModeRunning, "; change that, or place a hold"))
	case leased && f.Declared.Mode != schema.ModeSuspended && StartVeto(f.Holds) == nil && !f.expired(r.Now):
		return Leave(f, r, report.Problemf(report.CodeLeased, "not suspended: it is %s; end the lease with sandhold lease --end, or place a hold", DescribeLease(lease)))
	case f.Seen.Phase == schema.Missing && !f.Backend.Creates:
		return Leave(f, r, f.notFound())
	}
	return Decide(f, r)
}

// ForResume closes the Released holds, unless keepReleased is set, and starts the sandbox.
// It is the explicit act that promise 3 asks for.
func ForResume(f *Facts, r Request, keepReleased bool) *Plan {
	r.Mode, r.Settings = schema.ModeRunning, true
	if f.exempt() && !f.Named {
		return f.passOver(r)
	} else if refused := f.refuseStart(r, "resumed", keepReleased); refused != nil {
		return refused
	}
	for _, h := range f.Holds {
		r.Holds = append(r.Holds, schema.DeclaredHold{Hold: schema.Hold{ID: h.ID, State: schema.Closed}})
	}
	for _, h := range f.Declared.Holds {
		h.State = schema.Closed
		r.Holds = append(r.Holds, h)
	}
	p := Decide(f, r)
	if Trouble(p.Problems) != nil { // If the sandbox cannot start, its holds are not closed either.
		return Leave(f, r, Trouble(p.Problems))
	}
	return p
}

// refuseStart returns a plan that refuses the command if it may not start the sandbox, and
// otherwise nil. The verb goes into the message, as in "not resumed". With keepReleased, a Released
// hold forbids the start too.
func (f *Facts) refuseStart(r Request, verb string, keepReleased bool) *Plan {
	// A release in the files counts only once an apply has recorded it. So only the files' Active
	// holds are used here.
	asFiled := Decide(f, Request{Now: r.Now, Actor: r.Actor, Holds: onlyActive(furthest(f.Declared.Holds))})
	unrecorded := slices.IndexFunc(f.Declared.Holds, func(h schema.DeclaredHold) bool { return h.State == schema.Released && !f.Knows(h.ID) })
	switch {
	case Trouble(asFiled.Problems) != nil:
		return Leave(f, r, Trouble(asFiled.Problems))
	case asFiled.Facts.Held(), keepReleased && StartVeto(f.Holds) != nil:
		p := Leave(f, r, holdVeto(verb, asFiled.Facts.Holds))
		p.Facts.Holds = asFiled.Facts.Holds
		return p
	case f.MarkerErr != nil: // The sandbox's groups are unknown, and so are the holds that they declare.
		return Leave(f, r, report.Problemf(report.CodeUnreachable, "not %s: %v", verb, f.MarkerErr))
	case f.keptDown(r):
		return Leave(f, r, f.againstFiles(verb, schema.ModeSuspended, "; change that, and apply"))
	case f.expired(r.Now) && f.aged():
		return Leave(f, r, report.Problemf(report.CodeAgainstFiles, "not %s: it %s, as %s declares", verb, f.expiry(), f.Declared.At))
	case f.expired(r.Now):
		return Leave(f, r, report.Problemf(report.CodeAgainstFiles, "not %s: it expired at %s; move its shutdownTime (%s)",
			verb, Stamp(f.Declared.ShutdownTime), f.Declared.At))
	case keepReleased && unrecorded >= 0:
		return Leave(f, r, holdVeto(verb, []schema.Record{{Hold: f.Declared.Holds[unrecorded].Hold}}))
	}
	return nil
}

// ForDelete removes a sandbox. A nativeID that is set refuses any other sandbox of that name.
func ForDelete(f *Facts, r Request, nativeID string) *Plan {
	r.Delete = true
	nativeID = cmp.Or(nativeID, f.FirstID)
	missing := f.Seen.Phase == schema.Missing
	switch {
	case missing && !f.InFiles() && f.LastAction != schema.ActionDelete && !f.Intends(schema.ActionDelete):
		return Leave(f, r, f.notFound())
	case !missing && f.Seen.Phase != schema.Unknown && nativeID != "" && nativeID != f.Seen.NativeID:
		return Leave(f, r, report.Problemf(report.CodeStale, "not deleted: it has been recreated"))
	}
	return Decide(f, r)
}

// ForHold places the hold, and enforces it.
func ForHold(f *Facts, r Request, hold schema.Hold) *Plan {
	r.Holds = []schema.DeclaredHold{{Hold: hold}}
	filed, inFiles := f.declaration(hold.ID)
	switch {
	case f.Seen.Phase == schema.Missing && !f.Creatable:
		return Leave(f, r, report.Problemf(report.CodeNotFound, "%s does not exist, so nothing was held; check the name", f.Address))
	case inFiles && filed.State != schema.Active:
		return Leave(f, r, report.Problemf(report.CodeSpentHold, "%s declares %s %s; a hold cannot become Active again, so use a new ID",
			filed.At, filed.ID, filed.State).About(filed.ID))
	}
	p := Decide(f, r)
	if hold.Freeze && !f.Backend.Freezes && f.Seen.Phase != schema.Unknown {
		p.notef(report.CodeNotice, "its engine cannot freeze, so it is stopped and its memory is lost")
	}
	return p
}

// Repeats returns the ID of an Active hold that has the same reason and the same Freeze as hold,
// and that no file is about to release. It returns "" if there is none.
func (f *Facts) Repeats(hold schema.Hold) string {
	for _, r := range f.Holds {
		filed, _ := f.declaration(r.ID)
		if max(r.State, filed.State) == schema.Active && r.Reason == hold.Reason && r.Freeze == hold.Freeze {
			return r.ID
		}
	}
	return ""
}

func (f *Facts) passOver(r Request) *Plan {
	return Leave(f, r, report.Problemf(report.CodeNotice, "skipped, since %s; to include it, give its name", f.Seen.Exempt))
}

func (f *Facts) notFound() error {
	return report.Problemf(report.CodeNotFound, "%s does not exist", f.Address)
}

func (f *Facts) againstFiles(verb string, declared schema.Mode, advice string) error {
	if f.Declared.Schedule != nil {
		return report.Problemf(report.CodeAgainstFiles, "not %s: its schedule (%s) has it %s now%s", verb, f.Declared.At, declared, advice)
	}
	return report.Problemf(report.CodeAgainstFiles, "not %s: %s declares it %s%s", verb, f.Declared.ModeAt, declared, advice)
}
