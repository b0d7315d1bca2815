package reconcile

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/evidence"
	"github.com/sandhold/sandhold/reconcile/internal/planfile"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Options shape a plan. Whatever they say, a plan enforces every Active hold in the places where it looks.
type Options struct {
	// Labels, if set, chooses entries by their labels. The other entries are left as they are.
	Labels func(map[string]string) bool
	// Targets are used in place of those of the files.
	Targets []string
	// Namespace is as in [Scope]. With a single namespace, the holds in other namespaces are not enforced either.
	Namespace string
	// At, if set, plans as of that time. Such a plan cannot be applied or saved.
	At time.Time
	// HoldsDir, if set, is the only folder whose files may release or close a hold.
	HoldsDir string
	// MaxChanges, if set, limits the changes that no hold needs. If there are more, all of them are refused.
	MaxChanges *int
}

// Plan is what would change, and why. Making one writes nothing anywhere.
type Plan struct {
	Report
	batches []batch.Batch
	// general has the problems and results that belong to no batch. It is nil once the plan has been applied.
	general  *Report
	origin   schema.Origin
	made     time.Time
	preview  bool
	evidence *evidence.Locker
}

// Plan compares the files with the state and the engines. If the files are broken, it
// plans only to enforce the recorded holds. The plan is usable even with an error.
func (r *Reconciler) Plan(ctx context.Context, desired schema.Desired, opts Options) (*Plan, error) {
	plan := r.collect(ctx, desired, opts.scope(), func(found *survey.Survey) (batch.Batch, *Report) {
		return r.planFiles(ctx, found, desired, opts).Compact(), searchedNamespaces(found)
	})
	plan.preview = !opts.At.IsZero()
	return plan.finish(opts.MaxChanges, r.filesProblems(desired, opts))
}

// searchedNamespaces reports the namespaces that were searched for holds. It is empty for an engine
// without namespaces.
func searchedNamespaces(found *survey.Survey) *Report {
	return &Report{Searched: slices.DeleteFunc(found.Search(), func(s Search) bool { return len(s.Namespaces) == 0 })}
}

func (opts Options) scope() survey.Scope {
	return survey.Scope{Labels: opts.Labels, Targets: opts.Targets, Namespace: opts.Namespace}
}

// collect calls planOne for each endpoint, and joins the batches and reports into one plan.
func (r *Reconciler) collect(ctx context.Context, desired schema.Desired, scope survey.Scope, planOne func(*survey.Survey) (batch.Batch, *Report)) *Plan {
	plan := &Plan{origin: r.config.Origin, made: r.now(), evidence: r.evidence}
	var mu sync.Mutex
	plan.general = r.surveyor().Each(ctx, desired, scope, func(found *survey.Survey) *Report {
		b, beside := planOne(found)
		mu.Lock()
		defer mu.Unlock()
		plan.batches = append(plan.batches, b)
		return beside
	})
	slices.SortFunc(plan.batches, func(a, b batch.Batch) int { return cmp.Compare(a.Survey.Endpoint.ID(), b.Survey.Endpoint.ID()) })
	return plan
}

// finish fills in the plan's report. If the plan has more changes than limit, finish keeps only the
// steps that holds need.
func (p *Plan) finish(limit *int, problems *Report) (*Plan, error) {
	p.general = report.Merge(problems, p.general)
	count := 0
	for _, b := range p.batches {
		for _, one := range b.Plans {
			count += one.Elective()
		}
	}
	if limit != nil && count > *limit {
		p.general = report.Merge(p.general, problem(CodeTooManyChanges,
			"too many changes (%d, and the limit is %d), so only holds are enforced; review the plan, then raise the limit", count, *limit))
		for i, b := range p.batches {
			p.batches[i] = b.Restrict((*rules.Plan).HoldsOnly)
		}
	}
	reports := []*Report{p.general}
	for _, b := range p.batches {
		reports = append(reports, forecast(b, p.evidence), &Report{Due: b.Due})
	}
	p.Report = *report.Merge(reports...)
	return p, p.Err()
}

// planFiles plans what the files ask of the sandboxes at one endpoint.
func (r *Reconciler) planFiles(ctx context.Context, found *survey.Survey, desired schema.Desired, opts Options) batch.Batch {
	b := batch.Plan(ctx, found, found.Facts, r.filesPlanner(desired, opts))
	b.RememberKeys = desired.Err == nil
	return b
}

func (r *Reconciler) filesPlanner(desired schema.Desired, opts Options) rules.Planner {
	request := r.request()
	request.Now = cmp.Or(opts.At, request.Now)
	files := rules.Files{Broken: desired.Err != nil, HoldsDir: opts.HoldsDir, InHoldsDir: opts.inHoldsDir}
	return func(f *rules.Facts) *rules.Plan { return rules.FromFiles(f, request, files) }
}

func (opts Options) inHoldsDir(file string) bool {
	dir, dirErr := filepath.Abs(opts.HoldsDir)
	file, fileErr := filepath.Abs(file)
	relative, err := filepath.Rel(dir, file)
	return cmp.Or(dirErr, fileErr, err) == nil && filepath.IsLocal(relative)
}

// filesProblems reports what is wrong with the files, and a selector that chooses nothing in them.
func (r *Reconciler) filesProblems(desired schema.Desired, opts Options) *Report {
	chosen := func(s schema.Sandbox) bool { return opts.Labels(s.Labels) }
	if opts.Labels == nil || r.bounds.Confines() || slices.ContainsFunc(desired.Sandboxes, chosen) {
		return r.validate(desired)
	}
	return report.Merge(Validate(desired), problem(CodeNotice, "the selector chooses nothing in the files"))
}

// Save writes the plan's rows, for [Reconciler.LoadPlan]. It holds no credentials.
func (p *Plan) Save(w io.Writer) error {
	if p.preview {
		return report.Problemf(CodeInvalid, "a preview of another time cannot be saved")
	}
	return planfile.Write(w, p.batches, p.made, p.origin)
}

// LoadPlan reads a saved plan, and checks each row against its sandbox as it is now. The result has
// those rows, and the steps that the holds of those sandboxes need. A stale row is refused, with
// the cause. A row whose change has already happened is dropped. MaxChanges is the only option that
// applies.
func (r *Reconciler) LoadPlan(ctx context.Context, from io.Reader, opts Options) (*Plan, error) {
	file, err := planfile.Read(from)
	plan := &Plan{general: &Report{}}
	if err != nil {
		return plan.finish(nil, problem(CodeInvalid, "not a usable saved plan: %v", err))
	}
	desired, planner := file.Replay(r.request())
	if len(desired.Sandboxes) > 0 {
		plan = r.collect(ctx, desired, survey.Scope{OnlyChosen: true}, func(found *survey.Survey) (batch.Batch, *Report) {
			saved := slices.DeleteFunc(found.Facts, func(f *rules.Facts) bool { return f.Declared.Key == "" })
			return batch.Plan(ctx, found, saved, planner), &Report{}
		})
	}
	plan.origin, plan.made = file.Origin, r.now()
	return plan.finish(opts.MaxChanges, &Report{})
}
