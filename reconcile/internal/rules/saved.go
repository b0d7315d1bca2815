package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Saved is what a saved plan has for one sandbox.
type Saved struct {
	Changes []report.Change
	// KnownHolds are the IDs of all the holds that the sandbox had, and Endpoint is where it was.
	KnownHolds []string
	Endpoint   string
}

// savedVerbs are the verbs of a saved plan's rows, which name only their action.
var savedVerbs = map[schema.Action]Verb{
	schema.ActionHold: Record, schema.ActionRelease: Record, schema.ActionClose: Record,
	schema.ActionSuspend: Stop, schema.ActionResume: Start, schema.ActionDelete: Expire,
}

// FromSaved rechecks the rows of a saved plan. Its reviewer saw the sandbox as it was then,
// so a row is refused if the sandbox has changed, even if the rules would still allow it.
func FromSaved(f *Facts, r Request, saved Saved) *Plan {
	if saved.Endpoint != f.Endpoint && f.Endpoint != "" {
		p := Leave(f, r, nil)
		p.refuseStale(saved.Changes, fmt.Sprintf("target %s was %s, and is now %s", f.Address.Target, saved.Endpoint, f.Endpoint))
		return p
	}
	var approved []Step
	var stale []report.Change
	var cause string
	for _, row := range saved.Changes {
		step := Step{Change: row, Verb: savedVerbs[row.Action]}
		if why := saved.staleness(step, f); why != "" {
			stale, cause = append(stale, row), cmp.Or(cause, why)
			continue
		}
		approved = append(approved, step)
		if row.Hold != nil {
			r.Holds = append(r.Holds, schema.DeclaredHold{Hold: *row.Hold})
		}
	}
	if len(r.Holds) > 0 { // Approving a hold also approves writing its marker, even if the state has the hold by now.
		approved = append(approved, Step{Change: report.Change{Name: f.Name(), Address: f.Address,
			Action: schema.ActionUpdate, Reason: "record its holds on the engine"}, Verb: Mark})
	}

	p, dropped := Recheck(f, r, approved)
	for _, gone := range dropped {
		if gone.Step.Outcome == schema.Skipped {
			p.note(gone.Cause)
		} else if gone.Cause != nil && gone.Step.From != nil && Trouble(p.Problems) == nil {
			stale, cause = append(stale, gone.Step.Change), cmp.Or(cause, "it is no longer wanted: a hold or its expiry has changed")
		}
	}
	p.Refused = len(p.Steps) == 0 && !p.Facts.Held()
	p.refuseStale(stale, cause)
	return p
}

func (p *Plan) refuseStale(rows []report.Change, cause string) {
	for _, row := range rows {
		row.Outcome = schema.Refused
		p.Settled = append(p.Settled, row)
	}
	if len(rows) > 0 {
		p.notef(report.CodeStale, "the plan is stale: %s; plan again", cause)
	}
}

// staleness says why a row no longer applies. It is empty if the row does.
func (saved Saved) staleness(row Step, f *Facts) string {
	newHold := slices.IndexFunc(f.Holds, func(r schema.Record) bool { return !slices.Contains(saved.KnownHolds, r.ID) })
	samePhase := slices.ContainsFunc(saved.Changes, func(c report.Change) bool { return c.From != nil && *c.From == f.Seen.Phase })
	switch {
	case row.Enforces:
	case f.replaced(row):
		return "it has been recreated"
	case row.From == nil:
	case newHold >= 0 && row.Action != schema.ActionSuspend:
		return "hold " + cmp.Or(f.Holds[newHold].ID, "with an unreadable marker") + " has been placed on it"
	case samePhase, row.Reached(f.Seen), f.Intends(row.Action):
	case *row.From == schema.Missing && f.Seen.Phase == schema.Suspended: // An earlier apply may have created the sandbox, and crashed before starting it.
	default:
		return fmt.Sprintf("it was %s, and is now %s", words.Phase(*row.From), words.Phase(f.Seen.Phase))
	}
	return ""
}
