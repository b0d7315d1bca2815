package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// ImportRequest says which sandboxes to write entries for.
type ImportRequest struct {
	Target string
	// Namespace is as in [Scope].
	Namespace string
	// WithMode gives each sandbox that is Running or Suspended that mode.
	WithMode bool
}

// Import is [Reconciler.ImportFrom] for the namespaces that the target and its entries have.
func (r *Reconciler) Import(ctx context.Context, desired schema.Desired, target string, withMode bool) (schema.Desired, error) {
	imported, found, err := r.ImportFrom(ctx, desired, ImportRequest{Target: target, WithMode: withMode})
	if err != nil {
		return schema.Desired{}, err
	}
	return imported, found.Err()
}

// ImportFrom returns entries for the sandboxes on a target that the files lack, such that
// planning them shows no change. The replicas of a Compose service share one group, and
// the members of a warm pool get none. Holds stay where they are, in the markers.
//
// The report says where it looked, and has a problem for the namespaces that it could not
// see. The error means that there are no entries at all.
func (r *Reconciler) ImportFrom(ctx context.Context, desired schema.Desired, req ImportRequest) (schema.Desired, *Report, error) {
	found, err := r.surveyForImport(ctx, desired, req)
	if err != nil {
		return schema.Desired{}, Failed(err), err
	}
	e := found.Endpoint
	var imported schema.Desired
	if known, _ := desired.Target(req.Target); known != e.Targets[0].Target {
		imported.Targets = map[string]schema.Target{req.Target: e.Targets[0].Target}
	}
	taken := map[string]bool{}
	for _, entry := range desired.Sandboxes {
		taken[entry.Key] = true
	}
	for _, replicas := range replicaSets(found.Facts) {
		if !slices.ContainsFunc(replicas, importable) {
			continue
		}
		entry, name, err := entryFor(ctx, e.Backend, replicas[0])
		if err != nil {
			return schema.Desired{}, Failed(err), err
		}
		entry.Key, entry.Mode = freeKey(name, taken), ""
		if req.WithMode {
			entry.Mode = commonMode(replicas)
		}
		imported.Sandboxes = append(imported.Sandboxes, entry)
	}
	slices.SortFunc(imported.Sandboxes, func(a, b schema.Sandbox) int { return cmp.Compare(a.Key, b.Key) })
	return imported, report.Merge(&Report{Problems: found.Denials(), Searched: found.Search()}), nil
}

func (r *Reconciler) surveyForImport(ctx context.Context, desired schema.Desired, req ImportRequest) (*survey.Survey, error) {
	if desired.Err != nil {
		return nil, r.filesError(desired)
	}
	scope := survey.Scope{Targets: []string{req.Target}, Namespace: req.Namespace, Everything: true}
	endpoints, err := r.surveyor().Resolve(ctx, desired, scope)
	if err != nil {
		return nil, err
	}
	found, err := r.surveyor().Survey(ctx, endpoints[0], scope)
	if err == nil && found.Unreachable != nil {
		err = report.Problemf(CodeUnreachable, "target %s cannot be observed: %v", req.Target, found.Unreachable)
	}
	return found, err
}

func importable(f *rules.Facts) bool {
	pooled := f.Seen.Exempt != "" && f.Seen.OwnerYields
	return !f.InFiles() && !pooled && f.Seen.Phase != schema.Missing && f.Seen.Phase != schema.Deleting && f.Seen.NativeID != ""
}

// replicaSets puts the replicas of each service together, and every other sandbox alone, in order of name.
func replicaSets(all []*rules.Facts) (sets [][]*rules.Facts) {
	slices.SortFunc(all, func(a, b *rules.Facts) int { return cmp.Compare(a.Seen.Name, b.Seen.Name) })
	index := map[string]int{}
	for _, f := range all {
		service := fmt.Sprintf("%q", serviceLabels(f.Seen))
		if i, known := index[service]; known && len(f.Seen.ReplicaLabels) > 0 {
			sets[i] = append(sets[i], f)
			continue
		}
		index[service] = len(sets)
		sets = append(sets, []*rules.Facts{f})
	}
	return sets
}

func serviceLabels(sb drivers.Sandbox) map[string]string {
	labels := map[string]string{}
	for _, key := range sb.ReplicaLabels {
		labels[key] = sb.Labels[key]
	}
	return labels
}

// entryFor returns an entry that stands for the sandbox and its replicas, and a name for it.
func entryFor(ctx context.Context, b *backend.Backend, f *rules.Facts) (entry schema.Sandbox, name string, err error) {
	if len(f.Seen.ReplicaLabels) > 0 {
		var words []string
		for _, key := range f.Seen.ReplicaLabels {
			words = append(words, f.Seen.Labels[key])
		}
		entry = schema.Sandbox{Address: schema.Address{Target: f.Address.Target}, Match: &schema.Match{Labels: serviceLabels(f.Seen)}}
		return entry, strings.Join(words, "-"), nil
	}
	if creator, ok := drivers.As[drivers.Creator](b.Driver); ok {
		entry, err = backend.Ask(ctx, b, func(ctx context.Context) (schema.Sandbox, error) { return creator.Declare(ctx, f.Seen) })
		if err != nil {
			return entry, "", fmt.Errorf("%s: %w", f.Address, err)
		}
	}
	entry.Address = f.Address
	return entry, f.Seen.Name, nil
}

var modeOfPhase = map[schema.Phase]schema.Mode{
	schema.Starting: schema.ModeRunning, schema.Running: schema.ModeRunning, schema.Suspended: schema.ModeSuspended,
}

// commonMode returns the mode that would change none of the replicas that it applies to, or "".
func commonMode(replicas []*rules.Facts) schema.Mode {
	var modes []schema.Mode
	for _, f := range replicas {
		switch {
		case f.Declared.Key != "", f.Seen.Exempt != "":
		case f.Seen.Owner != "", len(f.Groups) > 0: // Another group may have given it a mode.
			return ""
		default:
			modes = append(modes, modeOfPhase[f.Seen.Phase])
		}
	}
	if modes = slices.Compact(modes); len(modes) != 1 {
		return ""
	}
	return modes[0]
}

var unfitForKey = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// freeKey turns a sandbox's name on its engine into an unused key, and adds that key to taken.
func freeKey(name string, taken map[string]bool) string {
	stem := strings.Trim(unfitForKey.ReplaceAllString(strings.TrimPrefix(path.Base(name), schema.ClaimPrefix), "-"), "-._")
	stem = cmp.Or(stem[:min(len(stem), 200)], "sandbox")
	key := stem
	for n := 2; taken[key]; n++ {
		key = fmt.Sprint(stem, "-", n)
	}
	taken[key] = true
	return key
}
