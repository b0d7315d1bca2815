package drivertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// Call is one call on a [Fake].
type Call struct {
	// Method is the name of the driver's method, such as "Suspend".
	Method string
	// Ref is zero for Observe.
	drivers.Ref
}

// Fake is an engine in memory. A test can make any call on it fail, block or take effect late. The zero value
// is an engine with no sandboxes. Set its fields only while no call is under way.
type Fake struct {
	// Endpoint tells one Fake from another.
	Endpoint string
	// Conditional makes the Fake behave like Kubernetes: the marker is on the sandbox, and Resume and Delete
	// depend on its version. Otherwise the Fake behaves like Docker.
	Conditional bool
	// Now is the clock for a sandbox's StartedAt. Nil means [time.Now].
	Now func() time.Time
	// Intercept, if set, runs in place of each call. The call takes effect if and when
	// Intercept calls next, which it may do after returning.
	Intercept func(ctx context.Context, call Call, next func() error) error

	mu        sync.Mutex
	sandboxes map[string]*drivers.Sandbox // by native ID
	named     map[string]string           // native IDs by name
	markers   map[string][]schema.Record  // by native ID if Conditional, else all under ""
	notes     map[string][]drivers.Note   // by native ID
	revivals  map[string]string
	watchers  map[*func(drivers.Ref)]bool
	created   int
	guarded   bool // see WithGuard
}

// Add creates a sandbox with a new native ID. It replaces any sandbox of the same name.
func (f *Fake) Add(sb drivers.Sandbox) drivers.Ref {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.add(sb).Ref
}

func (f *Fake) add(sb drivers.Sandbox) *drivers.Sandbox {
	if f.sandboxes == nil {
		f.sandboxes, f.named, f.revivals = map[string]*drivers.Sandbox{}, map[string]string{}, map[string]string{}
	}
	if old := f.find(drivers.Ref{Name: sb.Name}); old != nil {
		f.remove(old)
	}
	f.created++
	sb.NativeID = fmt.Sprintf("%08d%s", f.created, f.Endpoint)
	sb.Grace, sb.Survives, sb.Storage = 10*time.Second, "keeps files; loses processes", []string{"memory"}
	f.sandboxes[sb.NativeID], f.named[sb.Name] = &sb, sb.NativeID
	f.announce(sb.Ref)
	return &sb
}

// Get returns the named sandbox, which may be Missing, without making a call.
func (f *Fake) Get(name string) drivers.Sandbox {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.view(drivers.Ref{Name: name})
}

// Change edits the named sandbox as another client would. Making it Missing removes it.
func (f *Fake) Change(name string, edit func(*drivers.Sandbox)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	sb := f.find(drivers.Ref{Name: name})
	if sb == nil {
		return
	}
	edit(sb)
	delete(f.named, name)
	f.named[sb.Name] = sb.NativeID
	if sb.Phase == schema.Missing {
		f.remove(sb)
	}
	f.announce(sb.Ref)
}

// DropMarkers removes every marker.
func (f *Fake) DropMarkers() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.markers = nil
	f.announce(drivers.Ref{})
}

func (f *Fake) find(ref drivers.Ref) *drivers.Sandbox {
	if ref.NativeID == "" {
		return f.sandboxes[f.named[ref.Name]]
	}
	return f.sandboxes[ref.NativeID]
}

func (f *Fake) view(ref drivers.Ref) drivers.Sandbox {
	if sb := f.find(ref); sb != nil {
		return *sb
	}
	return drivers.Sandbox{Ref: ref, Phase: schema.Missing}
}

func (f *Fake) remove(sb *drivers.Sandbox) {
	delete(f.sandboxes, sb.NativeID)
	delete(f.named, sb.Name)
	delete(f.markers, sb.NativeID)
	delete(f.notes, sb.NativeID)
}

func (f *Fake) announce(ref drivers.Ref) {
	for changed := range f.watchers {
		(*changed)(ref)
	}
}

// home returns the key in f.markers of the marker that has a sandbox's records.
func (f *Fake) home(ref drivers.Ref) string {
	if f.Conditional {
		return ref.NativeID
	}
	return ""
}

func (f *Fake) call(ctx context.Context, method string, ref drivers.Ref, effect func() error) error {
	if err := ctx.Err(); err != nil {
		return drivers.NoEffect(err)
	}
	next := func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		return effect()
	}
	if f.Intercept == nil {
		return next()
	}
	return f.Intercept(ctx, Call{method, ref}, next)
}

var errNoSandbox = drivers.NoEffect(errors.New("no such sandbox"))

// Do makes a call that changes one sandbox. A test uses it to add methods of its own to the Fake.
func (f *Fake) Do(ctx context.Context, method string, ref drivers.Ref, effect func(*drivers.Sandbox) error) error {
	return f.call(ctx, method, ref, func() error {
		sb := f.find(ref)
		if sb == nil {
			return errNoSandbox
		}
		defer f.announce(sb.Ref)
		return effect(sb)
	})
}

// Info implements [drivers.Driver].
func (f *Fake) Info() drivers.Info {
	return drivers.Info{Endpoint: "fake://" + f.Endpoint, MarkersOutlive: !f.Conditional}
}

// Observe implements [drivers.Driver].
func (f *Fake) Observe(ctx context.Context, _ []string) (drivers.Snapshot, error) {
	return reply(ctx, f, "Observe", drivers.Ref{}, func() (all drivers.Snapshot) {
		for _, id := range slices.Sorted(maps.Keys(f.sandboxes)) {
			all.Sandboxes = append(all.Sandboxes, *f.sandboxes[id])
			all.Notes = append(all.Notes, f.notesOf(f.sandboxes[id])...)
		}
		for _, home := range slices.Sorted(maps.Keys(f.markers)) {
			all.Markers = append(all.Markers, f.markers[home]...)
		}
		return all
	})
}

// Inspect implements [drivers.Driver].
func (f *Fake) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	return reply(ctx, f, "Inspect", ref, func() drivers.Sandbox { return f.view(ref) })
}

// Markers implements [drivers.Driver].
func (f *Fake) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	return reply(ctx, f, "Markers", sb.Ref, func() []schema.Record { return slices.Clone(f.markers[f.home(sb.Ref)]) })
}

// reply makes a call that reads. If Intercept returns an error, the caller gets no value, even if the read
// ran.
func reply[T any](ctx context.Context, f *Fake, method string, ref drivers.Ref, read func() T) (T, error) {
	var value, lost T
	if err := f.call(ctx, method, ref, func() error { value = read(); return nil }); err != nil {
		return lost, err
	}
	return value, nil
}

// Mark implements [drivers.Driver].
func (f *Fake) Mark(ctx context.Context, seen drivers.Sandbox, records []schema.Record) error {
	return f.call(ctx, "Mark", seen.Ref, func() error {
		sb := f.find(seen.Ref)
		if f.Conditional && sb == nil {
			return errNoSandbox
		}
		if f.markers == nil {
			f.markers = map[string][]schema.Record{}
		}
		var kept []schema.Record
		if f.Conditional { // The marker is one document, written whole.
			seen.Ref, records = sb.Ref, slices.Concat(f.markers[sb.NativeID], records)
			sb.Version += "+"
		} else {
			kept = f.markers[""]
		}
		text, err := drivers.EncodeMarker(records...)
		if err != nil {
			return err
		}
		home := f.home(seen.Ref)
		stored := drivers.DecodeMarker(text, drivers.Ref{NativeID: home}, "memory")
		f.markers[home] = append(kept, drivers.AddDetails(stored, drivers.EncodeDetails(drivers.DetailsLimit{}, records...))...)
		f.announce(seen.Ref)
		return nil
	})
}

// Suspend implements [drivers.Driver].
func (f *Fake) Suspend(ctx context.Context, seen drivers.Sandbox, _ time.Duration) error {
	return f.Do(ctx, "Suspend", seen.Ref, func(sb *drivers.Sandbox) error {
		if sb.Transient != "" || sb.Owner != "" {
			return drivers.NoEffect(errors.New("it must not be stopped"))
		}
		sb.Phase = schema.Suspended
		return nil
	})
}

// Resume implements [drivers.Driver].
func (f *Fake) Resume(ctx context.Context, seen drivers.Sandbox) error {
	return f.Do(ctx, "Resume", seen.Ref, func(sb *drivers.Sandbox) error {
		if sb.Version != seen.Version {
			return drivers.ErrStale
		}
		if err := f.veto(*sb); err != nil {
			return err
		}
		if saved := f.revivals[sb.NativeID]; saved != "" {
			sb.Revival = saved
		}
		if sb.Stopped() {
			sb.StartedAt = f.now()
		}
		sb.Phase = schema.Running
		return nil
	})
}

func (f *Fake) now() time.Time {
	if f.Now == nil {
		return time.Now()
	}
	return f.Now()
}

// Delete implements [drivers.Driver].
func (f *Fake) Delete(ctx context.Context, seen drivers.Sandbox) error {
	err := f.Do(ctx, "Delete", seen.Ref, func(sb *drivers.Sandbox) error {
		if sb.Version != seen.Version {
			return drivers.ErrStale
		}
		f.remove(sb)
		return nil
	})
	if errors.Is(err, errNoSandbox) {
		return nil
	}
	return err
}

// Freeze implements [drivers.Freezer].
func (f *Fake) Freeze(ctx context.Context, seen drivers.Sandbox) error {
	return f.Do(ctx, "Freeze", seen.Ref, func(sb *drivers.Sandbox) error {
		if !sb.Stopped() {
			sb.Phase, sb.Asleep = schema.Paused, false
		}
		return nil
	})
}

// DisarmRevival implements [drivers.Disarmer].
func (f *Fake) DisarmRevival(ctx context.Context, seen drivers.Sandbox) error {
	return f.Do(ctx, "DisarmRevival", seen.Ref, func(sb *drivers.Sandbox) error {
		if sb.Revival != "" {
			f.revivals[sb.NativeID], sb.Revival = sb.Revival, ""
		}
		return nil
	})
}

// DisarmDisposal implements [drivers.Disarmer].
func (f *Fake) DisarmDisposal(ctx context.Context, seen drivers.Sandbox) error {
	return f.Do(ctx, "DisarmDisposal", seen.Ref, func(sb *drivers.Sandbox) error {
		sb.Disposal = ""
		return nil
	})
}

// Watch implements [drivers.Watcher]. Changed must not call the Fake.
func (f *Fake) Watch(ctx context.Context, _ []string, changed func(drivers.Ref)) error {
	err := f.call(ctx, "Watch", drivers.Ref{}, func() error {
		if f.watchers == nil {
			f.watchers = map[*func(drivers.Ref)]bool{}
		}
		f.watchers[&changed] = true
		changed(drivers.Ref{})
		return nil
	})
	if err == nil {
		<-ctx.Done()
		err = ctx.Err()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.watchers, &changed)
	return err
}

// Close implements [drivers.Driver].
func (f *Fake) Close() error { return nil }
