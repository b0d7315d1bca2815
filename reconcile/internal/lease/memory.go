package lease

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const (
	// maxGrants limits the grants that are remembered. Beyond it, each renewal looks at the engine.
	maxGrants = 100_000
	// statePoll is how often the state is asked for holds. A hold that could not reach its engine
	// causes no event.
	statePoll = time.Second
	// A lease that took longer than longestTake to take is not remembered.
	longestTake = time.Minute
	// incompleteLife is how long a memo lasts if its party lacks a sandbox that it needs.
	incompleteLife = time.Second
	// After a failure, the same request waits restFactor times as long as it took, within these
	// bounds. So callers who keep asking for a held sandbox cannot keep its engine busy.
	restFactor                = 4
	shortestRest, longestRest = 50 * time.Millisecond, time.Second
)

// Key is the same for requests that get the same answer.
type Key struct {
	Name, Actor, Bounds string
	For                 time.Duration
	Wake                bool
}

// Take takes a lease in full, with the given files.
type Take func(context.Context, schema.Desired) (*report.Report, *Grant)

// Memory answers renewals from the grants that it remembers, until an event says that something has
// changed. It never starts a sandbox. Whenever it is in doubt, it forgets the grant.
type Memory struct {
	life    context.Context
	load    func(context.Context) schema.Desired
	now     func() time.Time
	flights singleflight.Group
	// resting has the time before which a request that has failed is not made again.
	resting *cache.Expiring

	mu    sync.RWMutex
	known map[Key]*memo
	feeds map[string]*feed
	// changed has the time at which each sandbox was last known to change, by name.
	changed map[string]time.Time
}

// memo is a remembered grant, with what is needed to tell whether it is still valid.
type memo struct {
	*Grant
	feed *feed
	// began is a time before anything was read for the grant.
	began time.Time
}

// NewMemory returns a Memory that works until ctx ends. Reload signals that the files may have changed.
func NewMemory(ctx context.Context, store journal.Store, load func(context.Context) schema.Desired, reload <-chan struct{}, now func() time.Time) *Memory {
	m := &Memory{
		life: ctx, load: load, now: now, resting: cache.NewExpiring(),
		known: map[Key]*memo{}, feeds: map[string]*feed{}, changed: map[string]time.Time{},
	}
	go m.keepUp(journal.Impatient(store), reload)
	return m
}

// Recall returns the remembered answer to a renewal, if the stored lease is still long enough.
// Otherwise it returns nil.
func (m *Memory) Recall(key Key) *report.Report {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if known := m.known[key]; known != nil && m.holds(known) && known.feed.current() && m.now().Before(known.coveredUntil) {
		return known.report
	}
	return nil
}

// Renew extends the lease, or takes it in full. Requests with one key share the work.
func (m *Memory) Renew(key Key, reason string, take Take) *report.Report {
	answer, _, _ := m.flights.Do(fmt.Sprintf("%#v", key), func() (any, error) {
		if renewed := m.extend(key, reason); renewed != nil {
			return renewed, nil
		}
		if until, rests := m.resting.Get(key); rests {
			time.Sleep(time.Until(until.(time.Time)))
		}
		began := time.Now()
		desired := m.load(m.life)
		done, grant := take(m.life, desired)
		if done.Err() != nil {
			rest := min(max(time.Since(began)*restFactor, shortestRest), longestRest)
			m.resting.Set(key, time.Now().Add(rest), rest)
		}
		m.remember(key, grant, desired, began)
		return done, nil
	})
	return answer.(*report.Report)
}

// extend renews a remembered lease, and returns nil if it has to be taken in full.
func (m *Memory) extend(key Key, reason string) *report.Report {
	known := m.find(key)
	if known == nil {
		return nil
	}
	m.recheck(known.feed)
	if m.find(key) != known {
		return nil
	}
	renewed := known.renewed(m.life, reason)
	m.mu.Lock()
	defer m.mu.Unlock()
	if renewed == nil || m.known[key] != known || !m.holds(known) {
		return nil
	}
	m.known[key] = &memo{renewed, known.feed, known.began}
	return renewed.report
}

func (m *Memory) find(key Key) *memo {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if known := m.known[key]; known != nil && m.holds(known) {
		return known
	}
	return nil
}

// holds reports whether the memo is still valid: its feed has been open since before the grant, and
// no event was about the memo's sandboxes.
func (m *Memory) holds(known *memo) bool {
	if known.feed.since.IsZero() || !known.began.After(known.feed.since) {
		return false
	} else if known.party.incomplete && time.Since(known.began) > incompleteLife {
		return false
	}
	for _, f := range known.party.members {
		if !known.began.After(m.changed[f.Seen.Name]) {
			return false
		}
	}
	return true
}

func (m *Memory) remember(key Key, grant *Grant, desired schema.Desired, began time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.known, key)
	if grant == nil || len(m.known) >= maxGrants || time.Since(began) > longestTake {
		return
	}
	if f := m.feedFor(grant); f != nil && began.After(f.doubted) {
		m.adopt(f, desired)
		m.known[key] = &memo{grant, f, began}
	}
}

// Forget notes that these sandboxes have changed, which ends their memos.
func (m *Memory) Forget(names ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		m.changed[name] = time.Now()
	}
}

// keepUp follows the changes that no engine announces: edits to the files, and holds in the state.
// It also sweeps the memory.
func (m *Memory) keepUp(store journal.Store, reload <-chan struct{}) {
	poll, sweep := time.NewTicker(statePoll), time.NewTicker(longestTake)
	defer poll.Stop()
	defer sweep.Stop()
	var serial int64
	for {
		select {
		case <-m.life.Done():
			return
		case <-reload:
			m.doubtAll()
		case <-poll.C:
			serial = m.forgetHeld(store, serial)
		case <-sweep.C:
			m.sweep()
		}
	}
}

// forgetHeld forgets the sandboxes with an open hold, if the state has changed since the serial.
func (m *Memory) forgetHeld(store journal.Store, serial int64) int64 {
	latest, err := journal.Read(m.life, store, (*state.Tx).LastSerial)
	if err != nil || latest == serial {
		return serial // The watcher reports a state that cannot be read.
	}
	holds, err := journal.Read(m.life, store, (*state.Tx).OpenHolds)
	if err != nil {
		return serial
	}
	for _, hold := range holds {
		m.Forget(hold.Name)
	}
	return latest
}

// sweep drops the memos that can answer no more renewals. It then drops the feeds, and the entries
// in changed, that no memo needs.
func (m *Memory) sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	used := map[*feed]bool{}
	for key, known := range m.known {
		if m.holds(known) && !known.party.halfSpent(m.now()) {
			used[known.feed] = true
		} else {
			delete(m.known, key)
		}
	}
	for id, f := range m.feeds {
		if !used[f] && time.Since(f.asked) > longestTake {
			f.stop()
			delete(m.feeds, id)
		}
	}
	maps.DeleteFunc(m.changed, func(_ string, at time.Time) bool { return time.Since(at) > longestTake })
}
