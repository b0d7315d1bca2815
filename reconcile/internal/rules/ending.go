package rules

import (
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// The commands here end a hold. Only ForUndo asks for a mode, so none of the others starts anything (promise 3).

// ForRelease releases the hold with this ID. The reason may be empty.
func ForRelease(f *Facts, r Request, id, reason string) *Plan {
	r.Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: id, State: schema.Released, ReleaseReason: reason}}}
	filed, inFiles := f.declaration(id)
	switch {
	case inFiles && filed.State == schema.Active && (slices.Contains(f.activeIDs(), id) || !f.Knows(id)):
		return Leave(f, r, report.Problemf(report.CodeAgainstFiles,
			"not released: %s declares %s Active; write state: Released there, and apply", filed.At, id).About(id))
	case inFiles || f.Knows(id):
		p := Decide(f, r)
		if after := &p.Facts; after.Seen.Frozen() && !after.Held() && (after.mode(r.Now) == schema.ModeSuspended || after.expired(r.Now)) {
			p.notef(report.CodeNotice, "it is frozen, but the files want it stopped, so the next apply or watch kills it and its memory is lost; "+
				"to keep the memory, place a new hold with --freeze")
		}
		return p
	}
	return Leave(f, r, f.unknownHold("released", id))
}

// ForClose closes the hold with this ID, which has to be Released. A hold that is Closed stays so.
func ForClose(f *Facts, r Request, id string) *Plan {
	r.Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: id, State: schema.Closed}}}
	filed, inFiles := f.declaration(id)
	switch {
	case slices.Contains(f.activeIDs(), id), inFiles && filed.State == schema.Active && !f.Knows(id):
		return Leave(f, r, report.Problemf(report.CodeHeld, "not closed: hold %s is Active; release it first", id).About(id))
	case inFiles && !f.Knows(id) && f.MarkerErr != nil: // The marker may have it as Active.
	case inFiles || f.Knows(id):
		return Decide(f, r)
	}
	return Leave(f, r, f.unknownHold("closed", id))
}

// undoLife is how long after a hold was closed ForUndo still starts its sandboxes. It lets the
// command be run again after a crash.
const undoLife = time.Hour

// ForUndo starts a sandbox that was running when the hold was placed. The hold has been closed,
// and justClosed says whether this run did that.
func ForUndo(f *Facts, r Request, id string, justClosed bool) *Plan {
	var hold schema.Hold
	for _, copied := range f.Holds {
		if copied.ID == id {
			hold = hold.Merge(copied.Hold)
		}
	}
	leave := func(format string) *Plan {
		return Leave(f, r, report.Problemf(report.CodeNotice, "not resumed: "+format+"; resume it by name if it should run", id).About(id))
	}
	heldSince := slices.ContainsFunc(f.Holds, func(other schema.Record) bool { return other.ID != id && other.CreatedAt.After(hold.ClosedAt) })
	isOver := r.Now.Sub(hold.ClosedAt) > undoLife || f.Seen.StoppedAt.After(hold.ClosedAt) || heldSince
	switch before := hold.PhaseBefore; {
	case f.Seen.Phase == schema.Running:
		return Leave(f, r, nil)
	case before == schema.Unknown:
		return leave("it is not known whether it ran when %s was placed")
	case before == schema.Paused:
		return leave("it was frozen when %s was placed")
	case before != schema.Running && before != schema.Starting:
		return Leave(f, r, nil)
	case f.Seen.Phase == schema.Missing:
		return Leave(f, r, report.Problemf(report.CodeNotice, "not resumed: it ran when %s was placed, and no longer exists", id).About(id))
	case !hold.CreatedAt.IsZero() && f.Seen.Created.After(hold.CreatedAt):
		return leave("it was created after %s was placed, so it is not the sandbox that ran then")
	case hold.State == schema.Closed && !justClosed && isOver:
		return leave("%s was closed over an hour ago, or the sandbox has been stopped or held since")
	}
	named := *f
	named.Named = true // It was running, so it is started even if its group's mode would skip it.
	r.Why = "it was running before hold " + id
	return ForResume(&named, r, true)
}

func (f *Facts) unknownHold(verb, id string) error {
	refuse := func(code report.Code, format string, args ...any) error {
		return report.Problemf(code, "not "+verb+": "+format, args...).About(id)
	}
	switch active := f.activeIDs(); {
	case f.MarkerErr != nil:
		return refuse(report.CodeFailed, "this machine's state database has no hold %s, and the marker on the engine cannot be read", id)
	case len(active) > 0:
		return refuse(report.CodeUnknownHold, "it has no hold %s; it is held by %s", id, strings.Join(active, ", "))
	}
	return refuse(report.CodeUnknownHold, "it has no hold %s", id)
}

func (f *Facts) activeIDs() (ids []string) {
	for _, r := range f.Holds {
		if r.State == schema.Active && r.ID != "" {
			ids = append(ids, r.ID)
		}
	}
	return slices.Compact(ids)
}
