package rules

import (
	"slices"
	"time"

	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Request is what one run asks of one sandbox: the files' wishes, or a command's.
type Request struct {
	Now   time.Time
	Actor string
	// Holds are to be brought to the stages that they declare.
	Holds []schema.DeclaredHold
	Mode  schema.Mode
	// Scheduled is set if a schedule gave the mode. A lease or an idleAfter then overrides the mode Suspended.
	Scheduled bool
	// Waking marks the request of a lease, which waits until the sandbox runs.
	Waking bool
	// Why explains the mode, as in "mode is Running".
	Why string
	// Settings applies the declared expiry, and whatever else the engine stores.
	Settings bool
	// Explicit is set if the request comes from a command, and not from the files.
	Explicit bool
	// Delete removes the sandbox, held or not.
	Delete bool
	// Grace, if set, replaces the sandbox's grace period.
	Grace *time.Duration
	// NoEvidence keeps a hold from saving what its stop destroys.
	NoEvidence bool

	// joinStart waits for a start that something else has begun.
	joinStart bool
	// noStart keeps the mode and the lease from starting the sandbox.
	noStart bool
}

// Verb is the kind of a step. Steps are taken in the order of their verbs.
type Verb uint8

// The verbs. A step with the zero value is an update from a saved plan, which does not record the kind of update.
const (
	Record    Verb = iota + 1 // put a hold in the state and the marker
	Mark                      // mend the marker
	Disarm                    // switch off what would revive or delete the sandbox
	Stop                      // end what runs, and keep the storage
	Freeze                    // freeze it instead of stopping it
	Configure                 // write the declared settings
	Start                     // resume it, or thaw it
	Expire                    // delete it because its time is up
	Delete                    // delete it because a command says so
)

// Step is a change, and how to make it.
type Step struct {
	report.Change
	Verb Verb
	// Grace is how long the sandbox gets to exit.
	Grace time.Duration
	// StopFirst asks for an orderly stop before the deletion.
	StopFirst bool
	// OnLease is set if a lease that is taken or ended would call the step off.
	OnLease bool
	// LeaseFor, unless zero, is the length of a lease to take before the start.
	LeaseFor time.Duration
}

// WritesMarker reports whether the step changes only the state and the marker.
func (s Step) WritesMarker() bool { return s.Verb == Record || s.Verb == Mark }

// Plan is the rules' answer for one sandbox. Nothing changes it once it has been returned.
type Plan struct {
	// Found is the facts that the rules were given. Facts is a copy whose holds are as they will be
	// after the steps.
	Found   *Facts
	Facts   Facts
	Request Request

	// Wanted is the phase that the sandbox should be in, or nil if it is left alone.
	Wanted *schema.Phase
	Steps  []Step
	// Settled are changes that were asked for and will not be made. Each has its outcome.
	Settled  []report.Change
	Problems []report.Problem
	// Refused is set when a command does nothing at all to the sandbox.
	Refused bool

	// caller is the engine's own name for whoever carries the plan out.
	caller string
}

// Planner makes one operation's plan for a sandbox.
type Planner func(*Facts) *Plan

// Leave returns a plan that does nothing to the sandbox. If why is not nil, it becomes the plan's problem.
func Leave(f *Facts, r Request, why error) *Plan {
	return &Plan{Found: f, Facts: *f, Request: r, Refused: true, Problems: f.Problems(why)}
}

// Find returns the first step with one of the verbs.
func Find(steps []Step, verbs ...Verb) (Step, bool) {
	i := slices.IndexFunc(steps, func(s Step) bool { return slices.Contains(verbs, s.Verb) })
	if i < 0 {
		return Step{}, false
	}
	return steps[i], true
}

// Starts reports whether the plan starts the sandbox.
func (p *Plan) Starts() bool {
	_, starts := Find(p.Steps, Start)
	return starts
}

// Elective counts the steps that no hold needs.
func (p *Plan) Elective() (count int) {
	for _, step := range p.Steps {
		if !step.Enforces {
			count++
		}
	}
	return count
}

// Releases returns the steps that release or close a hold.
func (p *Plan) Releases() []Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(s Step) bool { return s.Verb != Record || s.Enforces })
}

// Enforces reports whether a hold needs one of the steps.
func (p *Plan) Enforces() bool { return p.Elective() < len(p.Steps) }

// NeedsTransition reports whether there is a step to take, or an old intent to settle.
func (p *Plan) NeedsTransition() bool {
	settles := len(p.Facts.Intents) > 0 && p.Facts.Seen.Phase != schema.Unknown && !p.Refused
	return len(p.Steps) > 0 || settles
}

// Trouble returns the first of the problems that is more than a warning, or nil.
func Trouble(problems []report.Problem) error {
	i := slices.IndexFunc(problems, func(p report.Problem) bool { return p.Severity != report.Warning })
	if i < 0 {
		return nil
	}
	return &problems[i]
}

// add appends a step. The result is valid until the next call.
func (p *Plan) add(verb Verb, action schema.Action, reason string) *Step {
	f := &p.Facts
	change := report.Change{Name: f.Name(), Address: f.Address, NativeID: f.Seen.NativeID, Action: action, Reason: reason}
	p.Steps = append(p.Steps, Step{Change: change, Verb: verb})
	return &p.Steps[len(p.Steps)-1]
}

// move appends a step that changes the phase.
func (p *Plan) move(verb Verb, action schema.Action, to schema.Phase, reason string) *Step {
	step := p.add(verb, action, reason)
	step.From, step.To, step.Grace = new(p.Facts.Seen.Phase), &to, p.grace()
	return step
}

func (p *Plan) note(err error) { p.Problems = append(p.Problems, p.Facts.Problems(err)...) }

func (p *Plan) notef(code report.Code, format string, args ...any) {
	p.note(report.Problemf(code, format, args...))
}
