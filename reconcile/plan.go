package reconcile

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// Options shape a plan. None of them keeps an Active hold from being enforced.
type Options struct {
	// Labels, if set, leaves the entries that it does not choose as they are.
	Labels func(map[string]string) bool
	// Targets are used in place of those of the files.
	Targets []string
	// At, if set, plans as of that time. Such a plan cannot be applied or saved.
	At time.Time
	// HoldsDir, if set, is the only folder whose files may release or close a hold.
	HoldsDir string
	// MaxChanges, if set, refuses every change but those for holds when there are more.
	MaxChanges *int
}

// Plan is what would change, and why. Making one writes nothing anywhere.
type Plan struct {
	Report
	// general are the problems that belong to no part.
	general *Report
	parts   []*part
	origin  schema.Origin
	made    time.Time
	preview bool
}

// part is one site's share of a plan.
type part struct {
	*survey
	decisions []*decision
	unchanged int
	// rememberKeys is set when the site's entries come from sound files.
	rememberKeys bool
}

// Plan compares the files with the state and the back ends. If the files are broken, it
// plans only to enforce the recorded holds. The plan is usable even with an error.
func (r *Reconciler) Plan(ctx context.Context, desired schema.Desired, opts Options) (*Plan, error) {
	return r.plan(ctx, desired, opts, func(*part) *Report { return &Report{} })
}

// plan shows each part to early as soon as it is ready, and keeps what that reports.
func (r *Reconciler) plan(ctx context.Context, desired schema.Desired, opts Options, early func(*part) *Report) (*Plan, error) {
	plan := &Plan{origin: r.config.Origin, made: r.now(), preview: !opts.At.IsZero()}
	var mu sync.Mutex
	plan.general = r.eachSite(ctx, desired, Scope{Labels: opts.Labels, Targets: opts.Targets}, func(v *survey) *Report {
		p := r.planFiles(ctx, v, desired, opts).compact()
		report := early(p)
		mu.Lock()
		defer mu.Unlock()
		plan.parts = append(plan.parts, p)
		return report
	})
	plan.general = merge(Failed(desired.Err), plan.general, selectorNotice(desired, opts))
	return plan, plan.finish(opts.MaxChanges)
}

// finish applies the brake and renders the parts.
func (p *Plan) finish(limit *int) error {
	slices.SortFunc(p.parts, func(a, b *part) int { return cmp.Compare(a.target(), b.target()) })
	if limit != nil {
		p.brake(*limit)
	}
	reports := []*Report{p.general}
	for _, part := range p.parts {
		reports = append(reports, part.report(forecast))
	}
	p.Report = *merge(reports...)
	return p.Err()
}

// brake leaves only what holds need, if the rest is more than the limit.
func (p *Plan) brake(limit int) {
	elective := func(d *decision) (changes []Change) {
		for _, s := range d.steps {
			if !s.Enforces {
				s.Outcome = schema.Refused
				changes = append(changes, s.Change)
			}
		}
		return changes
	}
	count := 0
	for _, part := range p.parts {
		for _, d := range part.decisions {
			count += len(elective(d))
		}
	}
	if count <= limit {
		return
	}
	p.general = merge(p.general, Failed(problem(CodeTooManyChanges,
		"too many changes (%d, and the limit is %d), so only holds are enforced; review the plan, then raise the limit", count, limit)))
	for _, part := range p.parts {
		for i, d := range part.decisions {
			if barred := elective(d); len(barred) > 0 {
				braked := decide(d.before, d.order.holdsOnly())
				braked.steps = slices.DeleteFunc(braked.steps, func(s step) bool { return !s.Enforces })
				braked.settled, braked.findings = slices.Concat(d.settled, barred), d.findings
				part.decisions[i] = braked
			}
		}
	}
}

// takeHolds moves the sandboxes that need nothing but their holds enforced to a part of their own.
func (p *part) takeHolds() *part {
	holds := &part{survey: &survey{site: p.site}}
	p.decisions = slices.DeleteFunc(p.decisions, func(d *decision) bool {
		urgent := len(d.steps) > 0 && !slices.ContainsFunc(d.steps, func(s step) bool { return !s.Enforces })
		if urgent {
			holds.decisions = append(holds.decisions, d)
		}
		return urgent
	})
	return holds
}

func (o order) holdsOnly() order {
	active := slices.DeleteFunc(slices.Clone(o.holds), func(h schema.DeclaredHold) bool { return h.State != schema.Active })
	return order{now: o.now, actor: o.actor, holds: active}
}

// eachSite surveys every site at once and hands each to do as soon as it is ready, so
// that one that hangs delays no other.
func (r *Reconciler) eachSite(ctx context.Context, desired schema.Desired, scope Scope, do func(*survey) *Report) *Report {
	sites, unknown := r.locate(ctx, desired, scope)
	reports := make([]*Report, len(sites))
	var wg sync.WaitGroup
	for i, s := range sites {
		wg.Go(func() {
			if v, err := r.survey(ctx, s, scope); err != nil {
				reports[i] = Failed(err)
			} else {
				reports[i] = do(v)
			}
		})
	}
	wg.Wait()
	return merge(append(reports, Failed(unknown))...)
}

func (r *Reconciler) planFiles(ctx context.Context, v *survey, desired schema.Desired, opts Options) *part {
	base := r.blankOrder()
	base.now = cmp.Or(opts.At, base.now)
	p := v.plan(ctx, v.subjects, func(s *subject) *decision {
		if desired.Err != nil {
			return decide(s, base)
		}
		return decideFiles(s, base, opts.HoldsDir)
	})
	p.rememberKeys = desired.Err == nil
	return p
}

// compact counts the sandboxes that are as the files ask, and lets go of those that there
// is nothing to do or say about.
func (p *part) compact() *part {
	p.decisions = slices.DeleteFunc(p.decisions, func(d *decision) bool {
		quiet := len(d.steps) == 0 && !slices.ContainsFunc(d.holds, open) && !d.troubled()
		if quiet && d.order.settings && d.inFiles() && d.seen.Phase != schema.Unknown {
			p.unchanged++
		}
		return len(d.steps)+len(d.findings)+len(d.holds)+len(d.intents) == 0
	})
	return p
}

func (r *Reconciler) blankOrder() order { return order{now: r.now(), actor: r.config.Origin.Actor} }

// decideFiles plans what the files ask of a sandbox.
func decideFiles(s *subject, o order, holdsDir string) *decision {
	inFull := s.selected && s.conflict == nil
	var refused []error
	for _, h := range s.declared.Holds {
		switch {
		case h.State == schema.Active || inFull && (holdsDir == "" || within(holdsDir, h.At.File)):
			o.holds = append(o.holds, h)
		case inFull && !slices.ContainsFunc(s.holds, func(r schema.Record) bool { return r.ID == h.ID && r.State >= h.State }):
			refused = append(refused, problem(CodeAgainstFiles, "%s declares %s %s, but that counts only in a file under %s",
				h.At, h.ID, h.State, holdsDir).about(h.ID))
		}
	}
	o.holds = furthest(o.holds)
	if inFull {
		o.mode, o.settings, o.why = s.mode(o.now), true, "mode is "+string(s.mode(o.now))
		if s.declared.Schedule != nil {
			o.why = "schedule: " + s.declared.Schedule.String()
		}
	}
	if len(refused) > 0 && o.mode == schema.ModeRunning {
		o.mode = ""
	}
	d := decide(s, o)
	for _, err := range refused {
		d.report(err)
	}
	return d
}

// furthest keeps one declaration of each hold, where a group and an entry both have one.
func furthest(holds []schema.DeclaredHold) []schema.DeclaredHold {
	holds = slices.Clone(holds)
	slices.SortStableFunc(holds, func(a, b schema.DeclaredHold) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.State, a.State))
	})
	return slices.CompactFunc(holds, func(a, b schema.DeclaredHold) bool { return a.ID == b.ID })
}

func within(dir, file string) bool {
	dir, dirErr := filepath.Abs(dir)
	file, fileErr := filepath.Abs(file)
	relative, err := filepath.Rel(dir, file)
	return cmp.Or(dirErr, fileErr, err) == nil && filepath.IsLocal(relative)
}

func selectorNotice(desired schema.Desired, opts Options) *Report {
	if opts.Labels == nil || slices.ContainsFunc(desired.Sandboxes, func(s schema.Sandbox) bool { return opts.Labels(s.Labels) }) {
		return &Report{}
	}
	return Failed(problem(CodeNotice, "the selector chooses nothing in the files"))
}

// plan decides on each subject. Those that are held or about to change are then inspected,
// if the listing left something out, and decided on again.
func (v *survey) plan(ctx context.Context, subjects []*subject, planner func(*subject) *decision) *part {
	p := &part{survey: v, decisions: make([]*decision, len(subjects))}
	var again []int
	var incomplete []*subject
	for i, s := range subjects {
		d := planner(s)
		if p.decisions[i] = d; s.seen.Partial && (d.held() || len(d.steps) > 0) {
			again, incomplete = append(again, i), append(incomplete, s)
		}
	}
	v.complete(ctx, incomplete)
	for _, i := range again {
		p.decisions[i] = planner(subjects[i])
	}
	v.subjects, v.byName, v.byNativeID = nil, nil, nil
	return p
}
