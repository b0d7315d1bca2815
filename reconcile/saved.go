package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/schema"
)

const (
	savedKind     = "sandhold.plan"
	savedFormat   = 1
	maxSavedBytes = 256 << 20
)

// savedPlan is the file that [Plan.Save] writes. It needs no other to be applied.
type savedPlan struct {
	Kind          string                 `json:"kind"`
	FormatVersion int                    `json:"formatVersion"`
	CreatedAt     time.Time              `json:"createdAt"`
	Origin        schema.Origin          `json:"origin"`
	Targets       map[string]savedTarget `json:"targets"`
	Sandboxes     []savedSandbox         `json:"sandboxes"`
}

type savedTarget struct {
	schema.Target
	Endpoint string `json:"endpoint"`
}

// savedSandbox is one sandbox's rows, with what is needed to check and to make them.
type savedSandbox struct {
	Name    string         `json:"name"`
	Address schema.Address `json:"address"`
	// KnownHolds are the IDs of all holds that it had.
	KnownHolds []string `json:"knownHolds,omitempty"`
	Changes    []Change `json:"changes"`

	Mode           schema.Mode           `json:"mode,omitempty"`
	Settings       bool                  `json:"settings,omitempty"`
	GracePeriod    *time.Duration        `json:"gracePeriodNanos,omitempty"`
	ShutdownTime   time.Time             `json:"shutdownTime,omitzero"`
	ShutdownPolicy schema.ShutdownPolicy `json:"shutdownPolicy,omitempty"`
	Workdir        string                `json:"workdir,omitempty"`
	// Command is left out unless a row stores it, since it may have secrets in it.
	Command []string `json:"command,omitempty"`
}

// Save writes the plan's rows, for [Reconciler.LoadPlan]. It holds no credentials.
func (p *Plan) Save(w io.Writer) error {
	if p.preview {
		return problem(CodeInvalid, "a preview of another time cannot be saved")
	}
	saved := savedPlan{savedKind, savedFormat, p.made, p.origin, map[string]savedTarget{}, []savedSandbox{}}
	for _, part := range p.parts {
		for _, d := range part.decisions {
			if len(d.steps) == 0 {
				continue
			}
			saved.Sandboxes = append(saved.Sandboxes, d.saved())
			for _, t := range part.targets {
				saved.Targets[t.Name] = savedTarget{t.Target, t.Endpoint}
			}
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(saved)
}

func (d *decision) saved() savedSandbox {
	saved := savedSandbox{
		Name: d.name(), Address: d.address, Mode: d.order.mode, Settings: d.order.settings, GracePeriod: d.declared.GracePeriod,
		ShutdownTime: d.declared.ShutdownTime, ShutdownPolicy: d.settings().ShutdownPolicy, Workdir: d.declared.Workdir,
	}
	for _, hold := range d.holds {
		saved.KnownHolds = append(saved.KnownHolds, hold.ID)
	}
	for _, s := range d.steps {
		if !s.precaution {
			saved.Changes = append(saved.Changes, s.Change)
		}
		if s.verb == configure || s.verb == start && d.seen.Phase == schema.Missing {
			saved.Command = d.declared.Command
		}
	}
	return saved
}

// LoadPlan reads a saved plan, and checks each of its rows against the sandbox as it is
// now. The result has those rows and no others: stale ones are refused with their cause,
// and those that have come true are dropped. Of the options, only MaxChanges applies.
func (r *Reconciler) LoadPlan(ctx context.Context, from io.Reader, opts Options) (*Plan, error) {
	plan := &Plan{origin: r.config.Origin, made: r.now()}
	saved, err := decodePlan(from)
	if err != nil {
		plan.general = Failed(problem(CodeInvalid, "not a usable saved plan: %v", err))
		return plan, plan.finish(nil)
	}
	plan.origin = saved.Origin
	desired := schema.Desired{Targets: map[string]schema.Target{}}
	rows := make(map[string]*savedSandbox, len(saved.Sandboxes))
	for i, s := range saved.Sandboxes {
		rows[s.Name] = &saved.Sandboxes[i]
		desired.Targets[s.Address.Target] = saved.Targets[s.Address.Target].Target
		desired.Sandboxes = append(desired.Sandboxes, schema.Sandbox{
			Key: s.Name, Address: s.Address, Mode: s.Mode, GracePeriod: s.GracePeriod,
			ShutdownTime: s.ShutdownTime, ShutdownPolicy: s.ShutdownPolicy, Command: s.Command, Workdir: s.Workdir,
		})
	}
	plan.general = &Report{}
	if len(rows) == 0 {
		return plan, plan.finish(nil)
	}

	var mu sync.Mutex
	plan.general = r.eachSite(ctx, desired, Scope{}, func(v *survey) *Report {
		planned := slices.DeleteFunc(v.subjects, func(s *subject) bool { return s.declared.Key == "" })
		p := v.plan(ctx, planned, func(s *subject) *decision {
			rows := rows[s.declared.Key]
			if was := saved.Targets[rows.Address.Target].Endpoint; was != s.endpoint && v.broken == nil {
				d := refuse(s, r.blankOrder(), nil)
				d.bar(rows.Changes, fmt.Sprintf("target %s was %s, and is now %s", rows.Address.Target, was, s.endpoint))
				return d
			}
			return rows.recheck(s, r.blankOrder())
		})
		mu.Lock()
		defer mu.Unlock()
		plan.parts = append(plan.parts, p)
		return &Report{}
	})
	return plan, plan.finish(opts.MaxChanges)
}

func decodePlan(from io.Reader) (savedPlan, error) {
	var saved savedPlan
	text, err := io.ReadAll(io.LimitReader(from, maxSavedBytes+1))
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	switch {
	case len(text) > maxSavedBytes:
		return saved, fmt.Errorf("it exceeds %d MiB", maxSavedBytes>>20)
	case saved.Kind == savedKind && saved.FormatVersion > savedFormat:
		return saved, fmt.Errorf("format %d needs a newer sandhold", saved.FormatVersion)
	case saved.Kind == savedKind && err != nil:
		return saved, err
	case saved.Kind != savedKind || saved.FormatVersion != savedFormat:
		return saved, errors.New("it is damaged, or was not written by plan --out; files of desired state go with -f")
	}
	names := map[string]bool{}
	for _, s := range saved.Sandboxes {
		if _, ok := saved.Targets[s.Address.Target]; !ok || s.Name == "" || names[s.Name] || s.Workdir != "" && !filepath.IsAbs(s.Workdir) {
			return saved, fmt.Errorf("its entry %q is damaged", s.Name)
		}
		names[s.Name] = true
		for _, c := range s.Changes {
			if c.Hold != nil {
				err = cmp.Or(err, c.Hold.Validate())
			}
		}
	}
	return saved, err
}

// recheck plans the sandbox afresh, towards the same end, and keeps the steps that were saved.
func (saved *savedSandbox) recheck(s *subject, o order) *decision {
	if saved.Command == nil && s.creates {
		s.drift.Summary = "" // It differs only from a command that was not saved.
	}
	o.mode, o.settings = saved.Mode, saved.Settings
	var fresh, stale []Change
	cause := ""
	for _, row := range saved.Changes {
		if why := saved.staleness(row, s); why != "" {
			stale, cause = append(stale, row), cmp.Or(cause, why)
			continue
		}
		if fresh = append(fresh, row); row.Hold != nil {
			o.holds = append(o.holds, schema.DeclaredHold{Hold: *row.Hold})
		}
	}

	d := decide(s, o)
	d.steps = slices.DeleteFunc(d.steps, func(step step) bool {
		return !slices.ContainsFunc(fresh, func(row Change) bool {
			// A hold's marker and its stop are part of the hold, whatever the phase was.
			return row.Action == step.Action || row.Hold != nil && step.verb <= mark || row.Enforces && step.Enforces
		})
	})
	for _, row := range fresh {
		i := slices.IndexFunc(d.steps, func(step step) bool { return step.Action == row.Action })
		switch {
		case row.From == nil || reached(row, s):
		case i >= 0:
			d.steps[i].Reason = row.Reason
		case !d.troubled():
			stale, cause = append(stale, row), cmp.Or(cause, "it is no longer wanted: a hold or its expiry has changed")
		}
	}
	d.refused = len(d.steps) == 0 && !d.held()
	d.bar(stale, cause)
	return d
}

// staleness says why a row no longer applies, or is empty.
func (saved *savedSandbox) staleness(row Change, s *subject) string {
	newHold := slices.IndexFunc(s.holds, func(r schema.Record) bool { return !slices.Contains(saved.KnownHolds, r.ID) })
	gone := s.seen.Phase == schema.Missing || s.seen.Phase == schema.Unknown
	switch {
	case row.Enforces:
	case row.NativeID != "" && row.NativeID != s.seen.NativeID && !gone && !s.creates:
		return "it has been recreated"
	case row.From == nil:
	case newHold >= 0 && row.Action != schema.ActionSuspend:
		return "hold " + cmp.Or(s.holds[newHold].ID, "with an unreadable marker") + " has been placed on it"
	case reached(row, s) || s.intends(row.Action):
	case !slices.ContainsFunc(saved.Changes, func(c Change) bool { return c.From != nil && *c.From == s.seen.Phase }) &&
		(*row.From != schema.Missing || s.seen.Phase != schema.Suspended): // A crash may have left it created.
		return fmt.Sprintf("it was %s, and is now %s", *row.From, s.seen.Phase)
	}
	return ""
}

func reached(row Change, s *subject) bool {
	return judge(schema.Event{Action: row.Action}, s.seen) == schema.Done
}

// bar refuses saved rows.
func (d *decision) bar(rows []Change, cause string) {
	for _, row := range rows {
		row.Outcome = schema.Refused
		d.settled = append(d.settled, row)
	}
	if len(rows) > 0 {
		d.report(problem(CodeStale, "the plan is stale: %s; plan again", cause))
	}
}
