package lease

import (
	"context"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// party is a sandbox that was asked for, and all the sandboxes that it needs. They are leased
// together. Otherwise a database could be suspended as idle while an application is using it.
type party struct {
	// members begins with the sandbox that was asked for. The other members may be in other parties too.
	members []*rules.Facts
	length  time.Duration
	// incomplete is set if a needed sandbox was left out, because it may not be leased now.
	incomplete bool
}

func (p party) asked() *rules.Facts { return p.members[0] }

// clone returns a party whose members can be renewed without changing those of p.
func (p party) clone() party {
	p.members = slices.Clone(p.members)
	for i, f := range p.members {
		p.members[i] = new(*f)
	}
	return p
}

// gather returns a party for each chosen sandbox, and gives every member its links.
func gather(ctx context.Context, found *survey.Survey, chosen []*rules.Facts) []party {
	known := map[string]*rules.Facts{}
	for _, f := range chosen {
		known[f.Seen.NativeID] = f
	}
	for newcomers := chosen; len(newcomers) > 0; {
		var seen []drivers.Sandbox
		for _, f := range newcomers {
			if f.Seen.Phase != schema.Missing && f.Seen.Phase != schema.Unknown {
				seen = append(seen, f.Seen)
			}
		}
		linksOf := found.Needs
		if slices.ContainsFunc(seen, func(sb drivers.Sandbox) bool { return sb.Phase == schema.Failed }) {
			linksOf = found.Links // A Failed sandbox is stopped before it is started, so its dependents matter too.
		}
		links := linksOf(ctx, seen)
		newcomers = nil
		for _, sb := range seen {
			known[sb.NativeID].Links = links[sb.NativeID]
			for _, need := range leasedWith(known[sb.NativeID]) {
				if known[need.Seen.NativeID] == nil {
					known[need.Seen.NativeID] = &need
					newcomers = append(newcomers, &need)
				}
			}
		}
	}
	parties := make([]party, len(chosen))
	for i, f := range chosen {
		members := []*rules.Facts{f}
		for next := 0; next < len(members); next++ {
			for _, need := range leasedWith(members[next]) {
				if member := known[need.Seen.NativeID]; !slices.Contains(members, member) {
					members = append(members, member)
				}
			}
		}
		parties[i].members = members
	}
	return parties
}

// leasedWith returns what the sandbox needs, apart from jobs, which are not meant to keep running.
func leasedWith(f *rules.Facts) (needs []rules.Facts) {
	for _, n := range f.Links.Needs {
		job := n.Awaits == drivers.MilestoneCompleted || n.Facts.Seen.Exempt != ""
		if !job && !n.Facts.OutOfBounds && n.Facts.Seen.Phase != schema.Missing {
			needs = append(needs, n.Facts)
		}
	}
	return needs
}

// neededFirst returns those of the sandboxes that need none of the others. If each needs another, as
// in a cycle, it returns them all.
func neededFirst(sandboxes []*rules.Facts) []*rules.Facts {
	among := map[string]bool{}
	for _, f := range sandboxes {
		among[f.Seen.NativeID] = true
	}
	first := slices.DeleteFunc(slices.Clone(sandboxes), func(f *rules.Facts) bool {
		return slices.ContainsFunc(f.Links.Needs, func(n rules.Neighbour) bool { return among[n.Facts.Seen.NativeID] })
	})
	if len(first) == 0 {
		return sandboxes
	}
	return first
}

// admit removes the needed sandboxes that may not be leased, and returns a warning for each. It
// fails if neither such a sandbox nor the one that was asked for is running, because the wake would
// then have to start both.
func (p *party) admit(planner rules.Planner) (warnings []report.Problem, _ error) {
	admitted := []*rules.Facts{p.asked()}
	for _, need := range p.members[1:] {
		plan := planner(need)
		if !plan.Refused {
			admitted = append(admitted, need)
			continue
		}
		cause := plan.Problems[0]
		if p.asked().Seen.Phase != schema.Running && need.Seen.Phase != schema.Running {
			return nil, report.Problemf(cause.Code, "not woken: it needs %s, which is %s", need.Name(), cause.Message).About(cause.HoldID)
		}
		warning := report.Problemf(report.CodeNotice, "it needs %s, which is %s", need.Name(), cause.Message)
		warnings = append(warnings, p.asked().Problems(warning)...)
	}
	p.members, p.incomplete = admitted, len(admitted) < len(p.members)
	return warnings, nil
}

// ends returns the new end of the lease for each sandbox whose stored lease is too short. The
// sandboxes that one needs are leased at least as long as that sandbox itself.
func ends(parties []party, terms Terms, now time.Time) map[*rules.Facts]time.Time {
	all := map[*rules.Facts]time.Time{}
	for _, p := range parties {
		end := terms.end(p.asked().Notes.Until(now), now, p.length)
		for _, f := range p.members {
			if end.After(f.Notes.Until(now)) && end.After(all[f]) {
				all[f] = end
			}
		}
	}
	return all
}

// halfSpent reports whether less than half of a member's lease is left.
func (p party) halfSpent(now time.Time) bool {
	return slices.ContainsFunc(p.members, func(f *rules.Facts) bool { return !f.Notes.Until(now).After(now.Add(p.length / 2)) })
}
