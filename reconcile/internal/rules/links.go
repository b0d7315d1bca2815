package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Links is how a sandbox is tied to others. The promises cover what a call does to those too.
type Links struct {
	// Needs are the sandboxes that this one needs, and all others that its engine would start along with it.
	Needs []Neighbour
	// Dependents are the sandboxes that a stop of this one would kill or cut off, directly or through each other.
	Dependents []Neighbour
	// Err is why the engine could not list the links.
	Err error
}

// Neighbour is the sandbox at the other end of a link. [drivers.Link] explains the fields.
type Neighbour struct {
	Facts  Facts
	Cause  string
	Starts bool
	Loss   drivers.Loss
	Awaits drivers.Milestone
}

// nameless stands for a neighbour that is out of bounds.
const nameless = "another sandbox"

// StartedAlong begins the reason in a sandbox's event when the engine starts it because a neighbour needs it.
// Stored events are recognised by these words, to keep that name from confined callers, so do not reword them.
const StartedAlong = "its engine starts it along with "

// WithoutNeighbour returns the event's reason, without the name of any other sandbox.
func WithoutNeighbour(e schema.Event) string {
	if e.Action == schema.ActionResume && strings.HasPrefix(e.Reason, StartedAlong) {
		return StartedAlong + nameless
	}
	return e.Reason
}

// Clone returns links whose neighbours can be looked at again without changing l.
func (l Links) Clone() Links { return Links{slices.Clone(l.Needs), slices.Clone(l.Dependents), l.Err} }

// AtStake returns the neighbours whose phase and holds decide whether the step is allowed.
func (l Links) AtStake(step Step) (neighbours []*Facts) {
	for i, n := range l.Needs {
		if step.Verb == Start && (n.Starts || n.Loss == drivers.LossKilled) {
			neighbours = append(neighbours, &l.Needs[i].Facts)
		}
	}
	for i, n := range l.Dependents {
		if (step.Verb == Stop || step.Action == schema.ActionDelete) && n.Loss == drivers.LossKilled {
			neighbours = append(neighbours, &l.Dependents[i].Facts)
		}
	}
	return neighbours
}

// NeedsLinks reports whether the sandbox's links could change the plan.
func (p *Plan) NeedsLinks() bool {
	_, moves := Find(p.Steps, Stop, Freeze, Start, Expire, Delete)
	seen := p.Facts.Seen
	return seen.Phase != schema.Unknown && seen.Phase != schema.Missing && (moves || p.Facts.Held() && !seen.Stopped())
}

// indirectStartVeto refuses a start in three cases. The first is that the engine would also start a
// sandbox that must stay down (promises 1 and 3). The second is that this sandbox would be killed
// by the stop of a neighbour that is running and has to be stopped, because that stop may not learn
// of this sandbox in time (promise 7). The third is that a neighbour outside the caller's bounds
// would have to start. A refusal says nothing about such a neighbour, except that it is out of
// bounds.
func (f *Facts) indirectStartVeto(r Request) error {
	for _, n := range f.Links.Needs {
		veto := n.startVeto(r)
		indispensable := n.Starts || n.Loss != drivers.LossNone
		if n.Facts.OutOfBounds && (veto != nil || indispensable && n.Facts.Seen.Phase != schema.Running) {
			return outOfReach(n)
		} else if veto != nil {
			return veto
		}
	}
	return nil
}

func outOfReach(n Neighbour) error {
	return report.Problemf(report.CodeUnsafe, "not resumed: it needs %s (%s), which is not ready and is out of bounds for this caller", nameless, n.Cause)
}

func (n Neighbour) startVeto(r Request) error {
	other, now := &n.Facts, r.Now
	var effect string
	switch {
	case n.Starts:
		effect = "that would also start"
	case n.Loss == drivers.LossKilled && other.Seen.Phase == schema.Running:
		effect = "it would be killed by a stop of"
	default:
		return nil
	}
	refuse := func(code report.Code, holdID, why string) error {
		return report.Problemf(code, "not resumed: %s %s (%s), which %s", effect, other.Name(), n.Cause, why).About(holdID)
	}
	holds := Decide(other, Request{Now: now, Holds: onlyActive(furthest(other.Declared.Holds))}).Facts.Holds
	active, held := ledger.First(holds, schema.Active)
	released, wasHeld := ledger.First(holds, schema.Released)
	switch {
	case held:
		return refuse(report.CodeHeld, active.ID, fmt.Sprintf(`is held by %s "%s"`, active.ID, active.Reason))
	case other.expired(now):
		return refuse(report.CodeAgainstFiles, "", other.expiry())
	case other.keptDown(r):
		return refuse(report.CodeAgainstFiles, "", fmt.Sprintf("%s declares Suspended", other.Declared.ModeAt))
	case other.Seen.Phase == schema.Running:
	case wasHeld:
		return refuse(report.CodeHeld, released.ID, fmt.Sprintf("has the Released hold %s; resume that sandbox first", released.ID))
	case other.Seen.Phase == schema.Unknown:
		return refuse(report.CodeUnreachable, "", "is "+Describe(other.Seen))
	}
	return nil
}

// StartsAlong returns the neighbours that the engine starts together with the sandbox,
// unless they are running by then.
func (f *Facts) StartsAlong() (along []Facts) {
	for _, n := range f.Links.Needs {
		if n.Starts {
			along = append(along, n.Facts)
		}
	}
	return along
}

// Awaited returns a neighbour that the sandbox must still wait for, such as one that is not healthy
// yet. It returns an error if a neighbour will never be ready. If it returns neither, the sandbox
// may start.
func (l Links) Awaited() (*Facts, error) {
	for i, n := range l.Needs {
		other, seen := &l.Needs[i].Facts, n.Facts.Seen
		running := seen.Phase == schema.Running
		switch {
		case n.Awaits == drivers.MilestoneCompleted && seen.Completed:
		case seen.Phase == schema.Starting, running && n.Awaits == drivers.MilestoneCompleted:
			return other, nil
		case n.Awaits == drivers.MilestoneCompleted && other.OutOfBounds:
			return nil, outOfReach(n)
		case n.Awaits == drivers.MilestoneCompleted:
			return nil, fmt.Errorf("it waits for %s to complete (%s), and that is %s", other.Name(), n.Cause, Describe(seen))
		case n.Awaits != drivers.MilestoneHealthy || !running:
		case seen.Health == drivers.HealthPending:
			return other, nil
		case seen.Health == drivers.HealthFailing && other.OutOfBounds:
			return nil, outOfReach(n)
		case seen.Health == drivers.HealthFailing:
			return nil, fmt.Errorf("it waits for %s to be healthy (%s), and that fails its health check", other.Name(), n.Cause)
		}
	}
	return nil, nil
}

// ruins describes the lasting harm that a stop of the sandbox would do to another sandbox, or
// returns "" (promise 7). Killing a sandbox outside the bounds counts as such harm, unless the stop
// is a hold's: the next watcher or apply would make that stop anyway.
func (f *Facts) ruins() string {
	for _, n := range f.Links.Dependents {
		other := &n.Facts
		switch {
		case n.Loss != drivers.LossKilled || other.Seen.Stopped():
		case other.OutOfBounds:
			holdStops := (f.Held() || f.Overtaken) && !f.wantsFreeze()
			if !holdStops || other.Seen.Transient != "" || other.wantsFreeze() {
				return fmt.Sprintf("a stop would kill %s (%s), which is out of bounds for this caller", nameless, n.Cause)
			}
		case other.Seen.Transient != "":
			return fmt.Sprintf("a stop would kill %s (%s) and that would destroy it: %s", other.Name(), n.Cause, other.Seen.Transient)
		case other.wantsFreeze():
			return fmt.Sprintf("a stop would kill %s (%s), which a hold keeps frozen", other.Name(), n.Cause)
		}
	}
	return ""
}

// sideEffects returns the step's effect, followed by what the step does to other sandboxes.
func (f *Facts) sideEffects(step Step) string {
	effects := []string{step.Effect}
	for _, other := range f.StartsAlong() {
		if step.Verb == Start && other.Seen.Phase != schema.Running {
			effects = append(effects, "also starts "+other.Name())
		}
	}
	for _, n := range f.Links.Dependents {
		switch {
		case step.Verb == Start || step.Verb == Freeze || n.Facts.Seen.Stopped() || n.Facts.OutOfBounds:
		case n.Loss == drivers.LossKilled:
			effects = append(effects, fmt.Sprintf("also kills %s (%s)", n.Facts.Name(), n.Cause))
		case n.Loss == drivers.LossCutOff:
			effects = append(effects, fmt.Sprintf("cuts off %s (%s)", n.Facts.Name(), n.Cause))
		}
	}
	return strings.TrimPrefix(strings.Join(effects, "; "), "; ")
}

// Prerequisites returns, for each plan, the plans that must be carried out before it. A sandbox
// that another needs starts first and stops last. A held sandbox waits for nothing. If the links
// form a cycle, the link that closes it is ignored.
func Prerequisites(plans []*Plan) map[*Plan][]*Plan {
	byNativeID := map[string]*Plan{}
	for _, p := range plans {
		byNativeID[p.Facts.Seen.NativeID] = p
	}
	before := map[*Plan][]*Plan{}
	order := func(first, then *Plan) {
		if !then.Facts.Held() && !leadsTo(before, first, then, map[*Plan]bool{}) {
			before[then] = append(before[then], first)
		}
	}
	for _, p := range plans {
		for _, n := range p.Facts.Links.Needs {
			needed := byNativeID[n.Facts.Seen.NativeID]
			switch {
			case needed == nil:
			case p.Starts() && needed.Starts():
				order(needed, p)
			case p.stops() && needed.stops():
				order(p, needed)
			}
		}
	}
	return before
}

// leadsTo reports whether the first plan has to wait for the second, directly or not, or is that same plan.
func leadsTo(before map[*Plan][]*Plan, from, to *Plan, visited map[*Plan]bool) bool {
	if visited[from] {
		return false
	}
	visited[from] = true
	return from == to || slices.ContainsFunc(before[from], func(next *Plan) bool { return leadsTo(before, next, to, visited) })
}

func (p *Plan) stops() bool {
	_, stops := Find(p.Steps, Stop, Expire, Delete)
	return stops && !p.Starts()
}
