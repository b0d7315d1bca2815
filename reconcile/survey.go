package reconcile

import (
	"context"
	"maps"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// inspections is how many sandboxes a survey inspects at once.
const inspections = 8

// survey is a site's files, state and observation, joined into subjects.
type survey struct {
	*site
	scope Scope
	// unreachable is why the back end could not be observed.
	unreachable error
	// partial is set when only the sandboxes asked for were looked at.
	partial  bool
	snapshot drivers.Snapshot
	images   map[string]string  // IDs by reference
	alike    map[[2]string]bool // whether two references name one image

	rows    []state.Hold
	intents []schema.Event
	last    map[string]schema.Action

	subjects           []*subject
	byName, byNativeID map[string]*subject
	notices            []Problem
}

// survey fails only if the state cannot be read. A back end that cannot be is Unknown.
func (r *Reconciler) survey(ctx context.Context, s *site, scope Scope) (*survey, error) {
	v := &survey{site: s, scope: scope}
	// The state is read even after an interrupt, so that a hold can still be recorded.
	err := r.store.Read(context.WithoutCancel(ctx), func(tx *state.Tx) (err error) {
		if v.rows, err = tx.Holds(); err != nil {
			return err
		}
		if v.intents, err = tx.Intents(s.Endpoint); err != nil {
			return err
		}
		v.last, err = tx.LastTransitions(s.Endpoint)
		return err
	})
	if err != nil {
		return nil, err
	}
	if v.partial = len(s.asked) > 0 && len(s.groups) == 0 && v.inspectAsked(ctx); !v.partial {
		v.observe(ctx)
	}
	v.resolveImages(ctx)
	v.join()
	return v, nil
}

// inspectAsked looks at the named sandboxes alone, which is quick on any size of fleet. It
// reports false if one is Missing, for then a hold may have followed it to another name.
func (v *survey) inspectAsked(ctx context.Context) bool {
	if len(v.asked) > inspections {
		return false
	}
	seen := make([]drivers.Sandbox, len(v.asked))
	markers := make([][]schema.Record, len(v.asked))
	var group errgroup.Group
	for i, address := range v.asked {
		group.Go(func() (err error) {
			ref := drivers.Ref{Name: v.qualify(address.Name)}
			if at := slices.IndexFunc(v.entries, func(e *schema.Sandbox) bool { return e.Address == address }); at >= 0 {
				ref.NativeID, _ = v.identify(v.entries[at]) // The join reports a failure.
			}
			if seen[i], err = v.follow(ctx, ref); err == nil && seen[i].Phase != schema.Missing {
				markers[i], err = v.markers(ctx, seen[i])
			}
			return err
		})
	}
	err := group.Wait()
	if err == nil && slices.ContainsFunc(seen, func(sb drivers.Sandbox) bool { return sb.Phase == schema.Missing }) {
		return false
	}
	seen = slices.DeleteFunc(seen, func(sb drivers.Sandbox) bool {
		return err != nil && (sb.Phase == schema.Unknown || sb.Phase == schema.Missing)
	})
	v.snapshot, v.unreachable = drivers.Snapshot{Sandboxes: seen, Markers: slices.Concat(markers...)}, err
	return true
}

func (v *survey) observe(ctx context.Context) {
	v.unreachable = v.call(ctx, func(ctx context.Context) (err error) {
		v.snapshot, err = v.driver.Observe(ctx, v.sought())
		return err
	})
	if v.unreachable != nil {
		v.snapshot = drivers.Snapshot{}
	}
}

// namespaces returns those that the site's files, scope and holds reach into.
func (v *survey) namespaces() map[string]bool {
	all := map[string]bool{v.namespace(""): true}
	for _, entry := range v.entries {
		if entry.Match != nil {
			all[v.namespace(entry.Match.Namespace)] = true
		} else if len(v.asked) == 0 {
			all[path.Dir(v.qualify(entry.Address.Name))] = true
		}
	}
	for _, address := range v.asked {
		all[path.Dir(v.qualify(address.Name))] = true
	}
	if v.scope.Match != nil {
		all[v.namespace(v.scope.Match.Namespace)] = true
	}
	for _, row := range v.rows {
		// The target that a hold was placed through may have been renamed since.
		theirs := slices.ContainsFunc(v.siblings, func(s *site) bool { return s.serves(row.Target) })
		if row.Endpoint == v.Endpoint && open(row.Record) && !theirs {
			all[path.Dir(row.Name)] = true
		}
	}
	return all
}

// sought is the namespaces, as the names that Observe and Watch take.
func (v *survey) sought() []string {
	var names []string
	for _, namespace := range slices.Sorted(maps.Keys(v.namespaces())) {
		if namespace != "." {
			names = append(names, namespace+"/")
		}
	}
	return names
}

// identify returns the native ID that an entry has on a back end that creates sandboxes.
func (v *survey) identify(entry *schema.Sandbox) (string, error) {
	if creator, ok := drivers.As[drivers.Creator](v.driver); ok && entry.Workdir != "" {
		return creator.Identify(*entry)
	}
	return "", nil
}

// join makes a subject of every sandbox that is seen, declared, asked for, held or has an intent.
func (v *survey) join() {
	size := len(v.snapshot.Sandboxes)
	v.byName, v.byNativeID = make(map[string]*subject, size), make(map[string]*subject, size)
	for _, sb := range v.snapshot.Sandboxes {
		if v.byName[sb.Name] == nil {
			v.add(sb)
		}
	}
	v.snapshot.Sandboxes = nil

	var stored []schema.Record
	for _, row := range v.rows {
		if row.Endpoint == v.Endpoint || v.byNativeID[row.NativeID] != nil {
			stored = append(stored, row.Record)
		}
	}
	holds := ledger.New(stored, v.snapshot.Markers)
	v.followRenames(holds)
	v.joinEntries()
	v.joinAsked()
	v.joinLeftovers(holds, slices.Concat(stored, v.snapshot.Markers))
	v.joinGroups()

	storedByName, markedByName := byRecordName(stored), byRecordName(v.snapshot.Markers)
	configurer, configures := drivers.As[drivers.Configurer](v.driver)
	for _, s := range v.subjects {
		s.holds, s.last = holds.Binding(s.seen), v.last[s.seen.Name]
		for _, name := range slices.Sorted(maps.Keys(byRecordName(s.holds))) {
			s.stored, s.marked = append(s.stored, storedByName[name]...), append(s.marked, markedByName[name]...)
		}
		if configures && s.inFiles() && s.seen.Phase != schema.Unknown && s.seen.Phase != schema.Missing && s.seen.Phase != schema.Deleting {
			s.drift = configurer.Diff(s.seen, s.settings())
		}
		s.selected = s.selected || len(v.asked)+len(v.groups) == 0 && v.chooses(s)
	}
	v.subjects = slices.DeleteFunc(v.subjects, func(s *subject) bool {
		return v.ceded[path.Dir(s.seen.Name)] || !s.selected && (v.partial || !s.inFiles() && len(s.holds)+len(s.intents) == 0)
	})
}

// chooses reports whether a scope without names takes in the sandbox.
func (v *survey) chooses(s *subject) bool {
	if v.scope.everything {
		return true
	}
	if v.scope.Match != nil {
		return v.matches(*v.scope.Match, s.seen)
	}
	if v.scope.Labels != nil {
		return s.inFiles() && v.scope.Labels(s.declared.Labels)
	}
	return s.inFiles() || len(s.intents) > 0 || slices.ContainsFunc(s.holds, func(r schema.Record) bool {
		return r.State == schema.Active || r.State == schema.Released && s.seen.Phase != schema.Missing
	})
}

func byRecordName(records []schema.Record) map[string][]schema.Record {
	if len(records) == 0 {
		return nil
	}
	index := map[string][]schema.Record{}
	for _, r := range records {
		index[r.Name] = append(index[r.Name], r)
	}
	return index
}

// complete inspects the subjects whose listing left something out.
func (v *survey) complete(ctx context.Context, subjects []*subject) {
	var group errgroup.Group
	group.SetLimit(inspections)
	for _, s := range subjects {
		group.Go(func() error {
			if v.silences.Load() < inspections {
				sb, _ := v.follow(ctx, s.seen.Ref) // A failure shows as Unknown.
				s.see(sb)
			} else {
				s.see(drivers.Sandbox{Ref: s.seen.Ref, Detail: "its target has stopped answering"})
			}
			return nil
		})
	}
	_ = group.Wait()
}
