package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Decide returns the steps that take the sandbox from what was seen to what is wanted. If
// it is there already there are none, and so nothing is written (promise 6).
func Decide(found *Facts, r Request) *Plan {
	stale := r.Settings && found.relabelled()
	if stale {
		r.Settings, r.Mode = false, ""
	}
	p := &Plan{Found: found, Facts: *found, Request: r}
	f := &p.Facts
	if stale {
		p.notef(report.CodeStale, "its labels have changed since the plan was made, so it may have left its group; plan again")
	}
	p.note(f.Conflict)
	spentID := p.planHolds()
	p.noteWarnings()
	p.noteLeaseWarnings()

	drift, wish := f.drift(), f.wish(r)
	expired := r.Settings && f.expired(r.Now)
	doomed := expired && f.Settings().ShutdownPolicy == schema.Delete
	abandoned := f.abandoned(r)
	if r.Settings && drift.Summary != "" && !doomed && !abandoned && !spentID {
		step := p.add(Configure, schema.ActionUpdate, drift.Summary)
		if p.command() != f.Seen.Command {
			step.Command = p.command()
		}
	}

	// The first match wins. docs/architecture.md has the same list.
	switch {
	case r.Delete:
		p.wantGone(Delete, r.Why)
	case f.Held() || f.Overtaken:
		p.wantHeld()
	case spentID: // The files declare an ended hold Active, so this run neither starts nor stops the sandbox.
	case doomed && f.Seen.Phase != schema.Unknown:
		p.wantGone(Expire, f.expiry())
	case abandoned:
		p.wantGone(Expire, f.abandonment())
		p.dependOnLease(Expire, wish.onLease && !expired)
	case expired:
		if f.Declared.ShutdownPolicy == schema.Delete && !doomed && f.Seen.Phase != schema.Missing {
			p.notef(report.CodeNotice, "expired, but kept because it has been held; to remove it, run sandhold delete")
		}
		p.wantStopped(f.expiry())
	case wish.mode == schema.ModeSuspended:
		p.wantStopped(p.modeReason(wish, schema.ActionSuspend, "started"))
		p.dependOnLease(Stop, wish.onLease)
	case StartVeto(f.Holds) != nil, r.noStart: // Only the cases below this one start a sandbox.
	case wish.mode == schema.ModeRunning:
		p.wantRunning(p.modeReason(wish, schema.ActionResume, "stopped"))
		p.dependOnLease(Start, wish.onLease)
	case r.Settings && f.Declared.IdleAfter == 0 && (drift.Revives || f.halfRevived()):
		p.wantRunning(revival)
	case r.Settings:
		p.warnIfMissing()
	}
	for i, step := range p.Steps {
		if step.From != nil {
			p.Steps[i].Effect = f.sideEffects(step)
		}
	}
	slices.SortStableFunc(p.Steps, func(a, b Step) int { return cmp.Compare(a.Verb, b.Verb) })
	return p
}

// dependOnLease sets [Step.OnLease] of the step with this verb, if there is one.
func (p *Plan) dependOnLease(verb Verb, depends bool) {
	if i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Verb == verb }); i >= 0 {
		p.Steps[i].OnLease = depends
	}
}

// StartVeto refuses a start while any hold is Active (promise 1) or Released (promise 3).
func StartVeto(holds []schema.Record) error { return holdVeto("resumed", holds) }

func holdVeto(verb string, holds []schema.Record) error {
	active, held := ledger.First(holds, schema.Active)
	released, wasHeld := ledger.First(holds, schema.Released)
	switch {
	case held && active.Fault != "":
		return report.Problemf(report.CodeHeld, "not %s: it counts as held, since %s", verb, active.Fault)
	case held:
		return report.Problemf(report.CodeHeld, `not %s: held by %s "%s"; release that hold first`, verb, active.ID, active.Reason).About(active.ID)
	case wasHeld:
		return report.Problemf(report.CodeHeld, "not %s: hold %s is Released, and has not been closed; to close it, run sandhold resume or sandhold close", verb, released.ID).About(released.ID)
	}
	return nil
}

// revival is the reason for resuming a sandbox that its engine had let expire.
const revival = "its shutdown time was moved"

// halfRevived reports whether an earlier run moved the shutdown time, but ended before it resumed the sandbox.
func (f *Facts) halfRevived() bool {
	revives := func(e schema.Event) bool { return e.Action == schema.ActionResume && e.Reason == revival }
	return f.Seen.Phase == schema.Suspended && slices.ContainsFunc(f.Intents, revives)
}

// wantRunning is the "want Running" column of the table in docs/architecture.md.
func (p *Plan) wantRunning(why string) {
	f := &p.Facts
	p.Wanted = new(schema.Running)
	switch f.Seen.Phase {
	case schema.Running:
		// A container shows as Running during its grace period. This step waits for that stop's
		// lock, and then starts the container again.
		if p.Request.Waking && f.Intends(schema.ActionSuspend) && !p.Request.joinStart {
			p.resume(why)
		}
	case schema.Starting:
		if f.Intends(schema.ActionResume) || p.Request.joinStart || p.Request.Waking {
			p.resume("an earlier resume is still under way")
		}
	case schema.Stopping, schema.Paused, schema.Suspended:
		p.resume(why)
	case schema.Expired:
		const cause = "it has expired on its engine, and stays down until you move its shutdown time"
		drift := f.drift()
		switch {
		case p.Request.Settings && (drift.Revives || drift.Summary != "" && !f.Settings().ShutdownTime.IsZero()):
			p.resume(revival)
		case p.Request.Explicit:
			p.notef(report.CodeUnsafe, cause)
		default:
			p.notef(report.CodeNotice, cause)
		}
	case schema.Failed:
		p.restart(why)
	case schema.Missing:
		if f.Creatable {
			p.resume("not created yet")
		} else {
			p.notef(report.CodeNotFound, "cannot run: %s does not exist, and sandhold does not create it", f.Address)
		}
	case schema.Deleting:
		p.notef(report.CodeFailed, "cannot run: it is being deleted")
	case schema.Unknown:
		p.notef(report.CodeUnreachable, "cannot be started while it is %s", Describe(f.Seen))
	}
}

// wantStopped is the "want stopped" column.
func (p *Plan) wantStopped(why string) {
	f := &p.Facts
	p.Wanted = new(schema.Suspended)
	switch f.Seen.Phase {
	case schema.Running, schema.Starting, schema.Stopping, schema.Paused, schema.Unknown:
		p.suspend(why)
	case schema.Failed, schema.Deleting:
		if !f.Seen.Idle {
			p.suspend(why)
		}
	case schema.Suspended, schema.Expired:
		if f.Intends(schema.ActionResume) {
			p.suspend("an earlier resume may still start it")
		}
		if f.Seen.Revival != "" && f.Seen.Owner == "" && !f.Held() && !f.Overtaken {
			p.add(Disarm, schema.ActionUpdate, "switch off "+f.Seen.Revival)
		}
	case schema.Missing:
		p.warnIfMissing()
	}
}

// wantHeld is like wantStopped, but it freezes a sandbox if the hold asks for that or a stop is
// unsafe. It also undoes a start during which a hold came in. It does so even if that hold has been
// released since, because whoever placed the hold may have been told that the sandbox was stopped.
func (p *Plan) wantHeld() {
	f := &p.Facts
	hold, _ := ledger.First(f.Holds, schema.Active)
	why, escaped := cmp.Or(hold.Fault, "held by "+hold.ID), p.escaped(hold)
	if f.Overtaken {
		why = "a hold was placed while it was starting"
	} else if escaped {
		why = "another client started it while " + why
	}
	armed := slices.DeleteFunc([]string{f.Seen.Revival, f.Seen.Disposal}, func(setting string) bool { return setting == "" })
	if len(armed) > 0 && f.Seen.Owner == "" {
		p.add(Disarm, schema.ActionUpdate, "switch off "+strings.Join(armed, " and ")).Enforces = true
	}

	first := len(p.Steps)
	switch {
	case f.Seen.Stopped() || f.unstoppable() == "" && !f.wantsFreeze():
		p.wantStopped(why)
	case !f.Backend.Freezes:
		p.Wanted = new(schema.Suspended)
	case f.Seen.Frozen():
		p.Wanted = new(schema.Paused)
	default:
		p.Wanted = new(schema.Paused)
		effect := "keeps memory and files"
		if cause := f.unstoppable(); cause != "" && f.wantsFreeze() {
			effect += "; cannot be followed by a stop, because " + cause
		} else if cause != "" { // The report has a problem that gives the cause.
			effect += "; takes the place of a stop"
		}
		p.move(Freeze, schema.ActionSuspend, schema.Paused, why).Effect = effect
	}
	for i := first; i < len(p.Steps); i++ {
		p.Steps[i].Enforces, p.Steps[i].Violation = true, escaped
		if escaped || f.Overtaken {
			p.Steps[i].Grace = 0
		}
	}
}

// A hold's first stop is surely over once its grace period and escapeAge have passed.
const escapeAge = time.Minute

// escaped reports whether a held sandbox is running because something else started it again. It is
// false if the hold's first stop may still be under way, perhaps on another machine.
func (p *Plan) escaped(hold schema.Record) bool {
	f := &p.Facts
	if f.Overtaken || f.Seen.Phase != schema.Running && f.Seen.Phase != schema.Starting {
		return false
	}
	old := p.Request.Now.Sub(hold.CreatedAt) > p.grace()+escapeAge
	return f.WasContained || old && f.LastAction == schema.ActionSuspend && len(f.Intents) == 0
}

func (p *Plan) wantGone(verb Verb, why string) {
	f := &p.Facts
	p.Wanted = new(schema.Missing)
	switch {
	case f.Seen.Phase == schema.Missing:
	case f.Seen.Phase == schema.Unknown:
		p.notef(report.CodeUnreachable, "cannot be deleted while it is %s", Describe(f.Seen))
	case f.FormerName != "":
		p.note(f.renamed("deleted"))
	case f.Links.Err != nil:
		p.notef(report.CodeFailed, "not deleted: %v", f.Links.Err)
	case f.ruins() != "" && !f.Seen.Stopped():
		p.notef(report.CodeUnsafe, "not deleted: %s", f.ruins())
	case verb == Expire && f.Seen.Owner != "":
		p.notef(report.CodeUnsafe, "not deleted: it belongs to %s", f.Seen.Owner)
	default:
		step := p.move(verb, schema.ActionDelete, schema.Missing, why)
		step.Effect = "destroys it and its own storage"
		step.StopFirst = verb == Expire && f.unstoppable() == "" && !f.abandoned(p.Request)
	}
}

func (p *Plan) suspend(why string) {
	f := &p.Facts
	if f.unstoppable() != "" && !f.Seen.Stopped() {
		p.notef(report.CodeUnsafe, "not suspended: %s", f.unstoppable())
		return
	} else if f.Links.Err != nil && !f.Held() && !f.Overtaken {
		p.notef(report.CodeFailed, "not suspended: %v", f.Links.Err)
		return
	}
	step := p.move(Stop, schema.ActionSuspend, schema.Suspended, why)
	step.Effect = f.Seen.Survives
	if f.Seen.Phase == schema.Paused {
		step.Effect = "kills the frozen processes without waking them; " + step.Effect
	}
}

func (p *Plan) resume(why string) {
	if obstacle := p.startObstacle(); obstacle != nil {
		p.note(obstacle)
		return
	}
	step := p.move(Start, schema.ActionResume, schema.Running, why)
	if p.Facts.Seen.Phase != schema.Paused {
		step.Command = p.command()
	} else if _, leased := p.Facts.lease(p.Request.Now); !leased {
		// A thaw does not reset the start time. Without a lease, the sandbox would be idle at once,
		// and the stop would lose its memory.
		step.LeaseFor = p.Facts.Declared.IdleAfter
	}
}

// command returns the command that the sandbox would run after this plan, or "" if it has none.
func (p *Plan) command() string {
	f := &p.Facts
	if len(f.Declared.Command) > 0 && (p.Request.Settings || f.Seen.Command == "") {
		return text.Command(f.Declared.Command...)
	}
	return f.Seen.Command
}

// startObstacle says why a sandbox that should run, and has no open hold, must not be started.
func (p *Plan) startObstacle() error {
	f := &p.Facts
	switch {
	case f.Seen.Owner != "" && f.Seen.Phase != schema.Paused:
		return report.Problemf(report.CodeUnsafe, "not resumed: it belongs to %s", f.Seen.Owner)
	case f.FormerName != "":
		return f.renamed("resumed")
	case f.Links.Err != nil:
		return report.Problemf(report.CodeFailed, "not resumed: %v", f.Links.Err)
	case f.Seen.Phase == schema.Paused: // A thaw starts nothing else.
		return nil
	}
	return f.indirectStartVeto(p.Request)
}

// renamed refuses to start or delete a sandbox that was asked for by its former name, and was found
// only through its hold.
func (f *Facts) renamed(verb string) error {
	return report.Problemf(report.CodeUnsafe, "not %s: nothing is named %s now. The sandbox that was held under that name has been renamed %s; "+
		"use that name if you mean it", verb, f.FormerName, f.Seen.Name)
}

// restart suspends a Failed sandbox, which cannot run again otherwise, and then resumes it.
func (p *Plan) restart(why string) {
	if cause := p.Facts.unstoppable(); cause != "" {
		p.notef(report.CodeUnsafe, "not suspended: %s", cause)
		return
	} else if obstacle := p.startObstacle(); obstacle != nil {
		p.note(obstacle)
		return
	}
	p.suspend(Describe(p.Facts.Seen))
	step := p.move(Start, schema.ActionResume, schema.Running, why)
	step.From, step.Command = new(schema.Suspended), p.command()
}

func (p *Plan) warnIfMissing() {
	if f := &p.Facts; f.Seen.Phase == schema.Missing && f.InFiles() && !f.Backend.Creates {
		p.notef(report.CodeNotice, "%s does not exist", f.Address)
	}
}

// modeReason returns the reason for a step that applies the mode. If sandhold's last action on the
// sandbox was this same action, something else must have undone it, and the reason is drift.
func (p *Plan) modeReason(w wish, action schema.Action, undone string) string {
	f := &p.Facts
	byLease := w.onLease && f.livesByLeases() // With leases, another machine may have started or stopped it. That is not drift.
	if !p.Request.Explicit && !byLease && f.LastAction == action && len(f.Intents) == 0 && f.Seen.Phase != schema.Unknown {
		return "drift: " + undone + " outside sandhold"
	}
	return w.why
}

// blindGrace stands in for the engine's own grace period when that cannot be read.
const blindGrace = 10 * time.Second

// grace is the command's grace period, or else the declared one, or else the engine's own.
func (p *Plan) grace() time.Duration {
	own := p.Facts.Seen.Grace
	switch p.Facts.Seen.Phase {
	case schema.Paused:
		return 0 // A graceful stop would thaw it.
	case schema.Unknown:
		own = blindGrace
	default:
	}
	return *cmp.Or(p.Request.Grace, p.Facts.Declared.GracePeriod, &own)
}
