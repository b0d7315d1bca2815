package lease

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

const (
	// trust is how long memos are believed without a new listing, as long as no event contradicts them.
	trust = time.Minute
	// reopen is the pause before a stream of events that has broken is opened again.
	reopen = time.Second
)

// feed is an engine's stream of events, which keeps some of the memos valid. An event about one
// sandbox ends that sandbox's memos. Any other event puts all the feed's memos in doubt, until a
// listing has checked them.
type feed struct {
	backend *backend.Backend
	watched []string
	stop    context.CancelFunc
	// rechecking lets one request make the listing, while the other requests wait for its result.
	rechecking chan struct{}

	// The Memory's mutex guards the remaining fields. since is when the stream opened, or zero
	// while it is broken. doubted is when the memos were last put in doubt. checked is when the
	// last listing began. asked is when the feed last got a grant.
	since, doubted, checked, asked time.Time
	// desired is the files as they were when the feed's memos were made.
	desired schema.Desired
	// listed has the sandboxes of the last listing, so that new ones can be noticed. That matters
	// only in a project such as Compose's, where a leased sandbox may need the new one. So listed
	// is nil until there is a memo for a member of a project.
	listed map[drivers.Ref]bool
}

func (f *feed) current() bool { return f.checked.After(f.doubted) && time.Since(f.checked) < trust }

// feedFor returns the feed for a grant, and opens it if necessary. It returns nil if the engine has
// no events, because the grant must then not be remembered.
func (m *Memory) feedFor(g *Grant) *feed {
	source, announces := drivers.As[drivers.Watcher](g.endpoint.Backend.Driver)
	if !announces {
		return nil
	}
	id := fmt.Sprint(g.endpoint.ID(), g.watched)
	f := m.feeds[id]
	if f != nil && f.backend.Driver != g.endpoint.Backend.Driver { // The files have changed its target.
		f.stop()
		f.since, f = time.Time{}, nil
	}
	if f == nil {
		ctx, stop := context.WithCancel(m.life)
		f = &feed{backend: g.endpoint.Backend, watched: g.watched, stop: stop, rechecking: make(chan struct{}, 1)}
		m.feeds[id] = f
		go wait.Every(ctx, reopen, func() { m.listen(ctx, source, f) })
	}
	if f.asked = time.Now(); f.listed == nil && g.party.asked().Seen.Project != "" {
		f.listed, f.doubted = map[drivers.Ref]bool{}, time.Now()
	}
	return f
}

func (m *Memory) listen(ctx context.Context, source drivers.Watcher, f *feed) {
	_ = source.Watch(ctx, f.watched, func(ref drivers.Ref) { // If the engine is down, the next request reports that.
		m.mu.Lock()
		defer m.mu.Unlock()
		switch {
		case ref.Name != "":
			m.changed[ref.Name] = time.Now()
			if f.listed != nil && ref.NativeID != "" && !f.listed[ref] {
				f.doubted = time.Now()
			}
		case f.since.IsZero():
			f.since, f.checked = time.Now(), time.Now()
		default:
			f.doubted = time.Now()
		}
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	f.since = time.Time{}
}

func (m *Memory) doubtAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range m.feeds {
		f.doubted = time.Now()
	}
}

// adopt notes the current files in the feed. If they have changed, it drops the feed's memos.
func (m *Memory) adopt(f *feed, desired schema.Desired) {
	if !reflect.DeepEqual(desired, f.desired) {
		maps.DeleteFunc(m.known, func(_ Key, known *memo) bool { return known.feed == f })
	}
	f.desired = desired
}

// recheck lists the engine, unless the feed is current. It drops the memos that the listing does
// not confirm, which ends the feed's doubt.
func (m *Memory) recheck(f *feed) {
	arrived := time.Now()
	f.rechecking <- struct{}{}
	defer func() { <-f.rechecking }()
	m.mu.RLock()
	needless, before := f.current() || f.checked.After(arrived), map[Key]*memo(nil)
	if !needless {
		before = maps.Clone(m.known) // Judge only these: a lease that is renewed meanwhile may be longer than the listing shows.
	}
	m.mu.RUnlock()
	if needless {
		return
	}

	began := time.Now()
	desired := m.load(m.life)
	snapshot, _ := backend.Ask(m.life, f.backend, func(ctx context.Context) (drivers.Snapshot, error) { // If this fails, the listing is empty and confirms no memo.
		return f.backend.Driver.Observe(ctx, f.watched)
	})
	unchanged := comparer(snapshot, m.now())
	maps.DeleteFunc(before, func(_ Key, known *memo) bool {
		return known.feed != f || !slices.ContainsFunc(known.party.members, func(member *rules.Facts) bool { return !unchanged(member) })
	})

	m.mu.Lock()
	defer m.mu.Unlock()
	m.adopt(f, desired)
	for key := range before {
		delete(m.known, key)
	}
	if f.listed != nil {
		m.noteNewcomers(f, snapshot.Sandboxes)
	}
	f.checked = began
}

// noteNewcomers drops the memos of each project that has gained a sandbox.
func (m *Memory) noteNewcomers(f *feed, sandboxes []drivers.Sandbox) {
	listed, grown := make(map[drivers.Ref]bool, len(sandboxes)), map[string]bool{}
	for _, sb := range sandboxes {
		listed[sb.Ref] = true
		if sb.Project != "" && sb.Exempt == "" && !f.listed[sb.Ref] {
			grown[sb.Project] = true
		}
	}
	f.listed = listed
	maps.DeleteFunc(m.known, func(_ Key, known *memo) bool { return known.feed == f && grown[known.party.asked().Seen.Project] })
}

// comparer returns a test of whether the listing shows a sandbox as it was when it was leased.
func comparer(snapshot drivers.Snapshot, now time.Time) func(*rules.Facts) bool {
	holds, boards := ledger.New(snapshot.Markers), backend.Boards(snapshot.Notes)
	listed := make(map[drivers.Ref]*drivers.Sandbox, len(snapshot.Sandboxes))
	for i, sb := range snapshot.Sandboxes {
		listed[sb.Ref] = &snapshot.Sandboxes[i]
	}
	return func(f *rules.Facts) bool {
		sb, board := listed[f.Seen.Ref], boards[f.Seen.Name]
		return sb != nil && sb.Phase == schema.Running && rules.LabelDigest(*sb) == rules.LabelDigest(f.Seen) &&
			rules.StartVeto(holds.Binding(*sb)) == nil && !board.Until(now).Before(f.Notes.Until(now))
	}
}
