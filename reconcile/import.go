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

// Import returns entries for the sandboxes on a target that the files lack, such that
// planning them shows no change. With withMode, each that is Running or Suspended gets
// that mode. Holds stay where they are, in the markers.
func (r *Reconciler) Import(ctx context.Context, desired schema.Desired, target string, withMode bool) (schema.Desired, error) {
	if desired.Err != nil {
		return schema.Desired{}, desired.Err
	}
	endpoints, err := r.surveyor().Resolve(ctx, desired, survey.Scope{Targets: []string{target}})
	if err != nil {
		return schema.Desired{}, err
	}
	e := endpoints[0]
	found, err := r.surveyor().Survey(ctx, e, survey.Scope{Everything: true})
	if err != nil {
		return schema.Desired{}, err
	}
	if found.Unreachable != nil {
		return schema.Desired{}, report.Problemf(CodeUnreachable, "target %s cannot be observed: %v", target, found.Unreachable)
	}

	var imported schema.Desired
	if known, _ := desired.Target(target); known != e.Targets[0].Target {
		imported.Targets = map[string]schema.Target{target: e.Targets[0].Target}
	}
	taken := map[string]bool{}
	for _, entry := range desired.Sandboxes {
		taken[entry.Key] = true
	}
	slices.SortFunc(found.Facts, func(a, b *rules.Facts) int { return cmp.Compare(a.Seen.Name, b.Seen.Name) })
	for _, f := range found.Facts {
		if f.InFiles() || f.Seen.Phase == schema.Missing || f.Seen.Phase == schema.Deleting {
			continue
		}
		var entry schema.Sandbox
		if creator, ok := drivers.As[drivers.Creator](e.Backend.Driver); ok {
			entry, err = backend.Ask(ctx, e.Backend, func(ctx context.Context) (schema.Sandbox, error) { return creator.Declare(ctx, f.Seen) })
			if err != nil {
				return schema.Desired{}, fmt.Errorf("%s: %w", f.Address, err)
			}
		}
		entry.Key, entry.Address, entry.Mode = freeKey(f.Seen.Name, taken), f.Address, ""
		if withMode && f.Seen.Owner == "" {
			entry.Mode = map[schema.Phase]schema.Mode{
				schema.Starting: schema.ModeRunning, schema.Running: schema.ModeRunning, schema.Suspended: schema.ModeSuspended,
			}[f.Seen.Phase]
		}
		imported.Sandboxes = append(imported.Sandboxes, entry)
	}
	slices.SortFunc(imported.Sandboxes, func(a, b schema.Sandbox) int { return cmp.Compare(a.Key, b.Key) })
	return imported, nil
}

var unfitForKey = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// freeKey makes a key out of a name on a back end, and takes it.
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
