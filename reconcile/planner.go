package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// order is what one run asks of one sandbox: the files' wishes, or a command's.
type order struct {
	now   time.Time
	actor string
	// holds are to be brought to the states that they declare.
	holds []schema.DeclaredHold
	mode  schema.Mode
	// why explains the mode, as in "mode is Running".
	why string
	// settings applies the declared expiry and whatever else the back end stores.
	settings bool
	// explicit marks a command, as against the files.
	explicit bool
	// remove deletes the sandbox, held or not.
	remove bool
	grace  *time.Duration
}

// verb is what a job does for a step. Steps are taken in this order.
type verb uint8

const (
	record verb = iota // put a hold in the state and the marker
	mark               // mend the marker
	disarm             // switch off what would revive or delete it
	stop
	freeze
	configure // write the declared settings
	start
	expire // delete, unless it has ever been held
	remove
)

// step is a change, and how to make it.
type step struct {
	Change
	verb verb
	// precaution marks a stop that the survey saw no need for. It is shown only if needed after all.
	precaution bool
}

// decision is the planner's answer for one sandbox. Its subject is a copy, in which the
// holds are as they will be once the steps are taken.
type decision struct {
	subject
	order    order
	wanted   *schema.Phase
	steps    []step
	findings []Problem
	// undecided is set when a refusal means that this run neither starts nor stops it.
	undecided bool
	// refused is set when a command does nothing to it.
	refused bool
	// settled are rows beside the steps that have their outcome already: ones that were
	// planned and then refused, or made on the spot.
	settled []Change
	// stopErr is why a hold's stop failed.
	stopErr error
	// before is the subject as surveyed.
	before *subject
}

// decide is the planner. It does no I/O and reads no clock.
func decide(s *subject, o order) *decision {
	d := &decision{subject: *s, order: o, before: s}
	d.report(s.conflict)
	d.planHolds()
	for _, warning := range s.seen.Warnings {
		d.report(problem(CodeNotice, "%s", warning))
	}

	_, released := ledger.First(d.holds, schema.Released)
	expired := o.settings && s.declared.Expired(o.now)
	doomed := expired && d.settings().ShutdownPolicy == schema.Delete
	if o.settings && s.drift.Summary != "" && !doomed && !d.undecided {
		d.add(configure, schema.ActionUpdate, s.drift.Summary)
	}

	// What is wanted: the first match wins.
	switch {
	case o.remove:
		d.wantGone(remove, o.why)
	case d.held():
		d.wantHeld()
	case d.undecided:
	case doomed && s.seen.Phase != schema.Unknown:
		d.wantGone(expire, "expired at "+stamp(s.declared.ShutdownTime))
	case expired:
		if s.declared.ShutdownPolicy == schema.Delete && !doomed && s.seen.Phase != schema.Missing {
			d.report(problem(CodeNotice, "expired, but kept because it has been held; only sandhold delete removes it"))
		}
		d.wantStopped("expired at " + stamp(s.declared.ShutdownTime))
	case o.mode == schema.ModeSuspended:
		d.wantStopped(d.unlessDrift(o.why, schema.ActionSuspend, "started"))
	case released:
	case o.mode == schema.ModeRunning:
		d.wantRunning(d.unlessDrift(o.why, schema.ActionResume, "stopped"))
	case o.settings && (s.drift.Revives || s.halfRevived()):
		d.wantRunning(revival)
	case o.settings:
		d.warnIfMissing()
	}
	slices.SortStableFunc(d.steps, func(a, b step) int { return cmp.Compare(a.verb, b.verb) })
	return d
}

// revival is the reason for resuming a sandbox that its back end had let expire.
const revival = "its shutdown time was moved"

// halfRevived reports whether a run moved the shutdown time and did not get to the resume.
func (s *subject) halfRevived() bool {
	return s.seen.Phase == schema.Suspended &&
		slices.ContainsFunc(s.intents, func(e schema.Event) bool { return e.Action == schema.ActionResume && e.Reason == revival })
}

// wantRunning is the "want Running" column of the table in docs/architecture.md.
func (d *decision) wantRunning(why string) {
	d.wanted = new(schema.Running)
	switch phase := d.seen.Phase; phase {
	case schema.Running:
	case schema.Starting:
		if d.intends(schema.ActionResume) {
			d.resume(phase, "an earlier resume is still under way")
		}
	case schema.Stopping, schema.Paused, schema.Suspended:
		d.resume(phase, why)
	case schema.Expired:
		const cause = "expired on its back end; it stays down until its shutdown time is moved"
		switch {
		case d.order.settings && (d.drift.Revives || d.drift.Summary != "" && !d.declared.ShutdownTime.IsZero()):
			d.resume(phase, revival)
		case d.order.explicit:
			d.report(problem(CodeUnsafe, cause))
		default:
			d.report(problem(CodeNotice, cause))
		}
	case schema.Failed:
		if d.suspend(describe(d.seen)) {
			d.resume(schema.Suspended, d.order.why)
		}
	case schema.Missing:
		if d.creates && d.declared.Key != "" {
			d.resume(phase, "not created yet")
		} else {
			d.report(problem(CodeNotFound, "cannot run: %s does not exist, and sandhold does not create it", d.address))
		}
	case schema.Deleting:
		d.report(problem(CodeFailed, "cannot run: it is being deleted"))
	case schema.Unknown:
		d.report(problem(CodeUnreachable, "cannot be started while it is %s", describe(d.seen)))
	}
}

// wantStopped is the "want stopped" column.
func (d *decision) wantStopped(why string) {
	d.wanted = new(schema.Suspended)
	switch d.seen.Phase {
	case schema.Running, schema.Starting, schema.Stopping, schema.Paused, schema.Unknown:
		d.suspend(why)
	case schema.Failed, schema.Deleting:
		if !d.seen.Idle {
			d.suspend(why)
		}
	case schema.Suspended, schema.Expired:
		if d.intends(schema.ActionResume) {
			d.suspend("an earlier resume may still land")
		}
		if d.seen.Revival != "" && d.seen.Owner == "" && !d.held() {
			d.add(disarm, schema.ActionUpdate, "switch off "+d.seen.Revival)
		}
	case schema.Missing:
		d.warnIfMissing()
	}
}

// wantHeld is wantStopped, except that a hold does what it can where a stop is refused.
func (d *decision) wantHeld() {
	hold, _ := ledger.First(d.holds, schema.Active)
	why := cmp.Or(hold.Fault, "held by "+hold.ID)
	escaped := d.escaped(hold)
	if escaped {
		why = "started outside sandhold while " + why
	}
	if armed := d.armed(); len(armed) > 0 {
		d.add(disarm, schema.ActionUpdate, "switch off "+strings.Join(armed, " and ")).Enforces = true
	}
	before := len(d.steps)

	switch {
	case d.seen.Stopped() || d.unstoppable() == "" && !d.wantsFreeze():
		d.wantStopped(why)
	case !d.freezes:
		d.wanted = new(schema.Suspended)
	default:
		d.wanted = new(schema.Paused)
		if d.seen.Phase != schema.Paused {
			d.move(freeze, schema.ActionSuspend, d.seen.Phase, schema.Paused, why).Effect = d.freezeEffect()
		}
	}

	if len(d.steps) == before && before > 0 && d.seen.Stopped() {
		// A start may have begun between the survey and the hold's commit.
		d.move(stop, schema.ActionSuspend, d.seen.Phase, schema.Suspended, why).precaution = true
	}
	for i := range d.steps[before:] {
		d.steps[before+i].Enforces, d.steps[before+i].Violation = true, escaped
	}
}

// escapeAge is how long after its grace period a hold's first stop is surely over.
const escapeAge = time.Minute

// escaped reports whether a held sandbox runs because something started it again, and
// not because its first stop, perhaps from another machine, is still under way.
func (d *decision) escaped(hold schema.Record) bool {
	if d.seen.Phase != schema.Running && d.seen.Phase != schema.Starting {
		return false
	}
	settled := d.last == schema.ActionSuspend && len(d.intents) == 0 && d.order.now.Sub(hold.CreatedAt) > d.grace()+escapeAge
	return d.wasDown || settled
}

// armed lists the settings that would undo a hold.
func (d *decision) armed() []string {
	if d.seen.Owner != "" {
		return nil
	}
	return slices.DeleteFunc([]string{d.seen.Revival, d.seen.Disposal}, func(setting string) bool { return setting == "" })
}

func (d *decision) wantGone(how verb, why string) {
	d.wanted = new(schema.Missing)
	switch {
	case d.seen.Phase == schema.Missing:
	case d.seen.Phase == schema.Unknown:
		d.report(problem(CodeUnreachable, "cannot be deleted while it is %s", describe(d.seen)))
	case how == expire && d.seen.Owner != "":
		d.report(problem(CodeUnsafe, "not deleted: it belongs to %s", d.seen.Owner))
	default:
		d.move(how, schema.ActionDelete, d.seen.Phase, schema.Missing, why).Effect = "destroys it and its own storage"
	}
}

func (d *decision) suspend(why string) bool {
	if cause := d.unstoppable(); cause != "" && !d.seen.Stopped() {
		d.report(problem(CodeUnsafe, "not suspended: %s", cause))
		return false
	}
	effect := d.seen.Survives
	if d.seen.Phase == schema.Paused {
		effect = "killed without thawing; " + effect
	}
	d.move(stop, schema.ActionSuspend, d.seen.Phase, schema.Suspended, why).Effect = effect
	return true
}

func (d *decision) resume(from schema.Phase, why string) {
	if d.seen.Owner != "" && from != schema.Paused {
		d.report(problem(CodeUnsafe, "not resumed: it belongs to %s", d.seen.Owner))
		return
	}
	d.move(start, schema.ActionResume, from, schema.Running, why)
}

func (d *decision) warnIfMissing() {
	if d.seen.Phase == schema.Missing && d.inFiles() && !d.creates {
		d.report(problem(CodeNotice, "%s does not exist", d.address))
	}
}

// unlessDrift returns why, unless sandhold last did just this and something undid it.
func (d *decision) unlessDrift(why string, action schema.Action, undone string) string {
	if !d.order.explicit && d.last == action && len(d.intents) == 0 && d.seen.Phase != schema.Unknown {
		return fmt.Sprintf("drift: %s outside sandhold", undone)
	}
	return why
}

// blindGrace stands in for the back end's own grace period when that cannot be read.
const blindGrace = 10 * time.Second

// grace is the command's grace period, or the declared one, or the back end's own.
func (d *decision) grace() time.Duration {
	own := d.seen.Grace
	if d.seen.Phase == schema.Unknown {
		own = blindGrace
	}
	return *cmp.Or(d.order.grace, d.declared.GracePeriod, &own)
}

func (d *decision) add(v verb, action schema.Action, reason string) *step {
	d.steps = append(d.steps, step{verb: v, Change: d.change(action, reason)})
	return &d.steps[len(d.steps)-1]
}

func (s *subject) change(action schema.Action, reason string) Change {
	return Change{Name: s.name(), Address: s.address, NativeID: s.seen.NativeID, Action: action, Reason: reason}
}

func (d *decision) move(v verb, action schema.Action, from, to schema.Phase, why string) *step {
	s := d.add(v, action, why)
	s.From, s.To = &from, &to
	return s
}

func (d *decision) report(err error) { d.findings = append(d.findings, d.problems(err)...) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
