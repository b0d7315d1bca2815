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
	"github.com/sandhold/sandhold/schema"
)

// Import returns entries for the sandboxes on a target that the files lack, such that
// planning them shows no change. With withMode, each that is Running or Suspended gets
// that mode. Holds stay where they are, in the markers.
func (r *Reconciler) Import(ctx context.Context, desired schema.Desired, target string, withMode bool) (schema.Desired, error) {
	if desired.Err != nil {
		return schema.Desired{}, desired.Err
	}
	sites, err := r.locate(ctx, desired, Scope{Targets: []string{target}})
	if err != nil {
		return schema.Desired{}, err
	}
	v, err := r.survey(ctx, sites[0], Scope{everything: true})
	if err != nil {
		return schema.Desired{}, err
	}
	if v.unreachable != nil {
		return schema.Desired{}, problem(CodeUnreachable, "target %s cannot be observed: %v", target, v.unreachable)
	}

	var imported schema.Desired
	if known, _ := desired.Target(target); known != v.targets[0].Target {
		imported.Targets = map[string]schema.Target{target: v.targets[0].Target}
	}
	taken := map[string]bool{}
	for _, entry := range desired.Sandboxes {
		taken[entry.Key] = true
	}
	slices.SortFunc(v.subjects, func(a, b *subject) int { return cmp.Compare(a.seen.Name, b.seen.Name) })
	for _, s := range v.subjects {
		if s.inFiles() || s.seen.Phase == schema.Missing || s.seen.Phase == schema.Deleting {
			continue
		}
		var entry schema.Sandbox
		if creator, ok := drivers.As[drivers.Creator](v.driver); ok {
			err := v.call(ctx, func(ctx context.Context) (err error) {
				entry, err = creator.Declare(ctx, s.seen)
				return err
			})
			if err != nil {
				return schema.Desired{}, fmt.Errorf("%s: %w", s.address, err)
			}
		}
		entry.Key, entry.Address, entry.Mode = freeKey(s.seen.Name, taken), s.address, ""
		if withMode && s.seen.Owner == "" {
			entry.Mode = map[schema.Phase]schema.Mode{
				schema.Starting: schema.ModeRunning, schema.Running: schema.ModeRunning, schema.Suspended: schema.ModeSuspended,
			}[s.seen.Phase]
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
