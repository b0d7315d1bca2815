package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// staleBy is how old the look can be on which a call was decided.
const staleBy = 2 * slowestCall

// span is a stretch of time. It has no end while it lasts.
type span struct{ from, to time.Time }

func (s *span) touches(from, to time.Time) bool {
	return !s.from.After(to) && (s.to.IsZero() || !s.to.Before(from))
}

func anyTouches(spans []*span, from, to time.Time) bool {
	return slices.ContainsFunc(spans, func(s *span) bool { return s.touches(from, to) })
}

// leaseModel knows what really happened to the sandbox, and what each caller was told.
type leaseModel struct {
	mu      sync.Mutex
	entry   schema.Sandbox
	created time.Time
	// startedAt is zero while the sandbox is stopped.
	startedAt, readyAt time.Time
	// holdAsked and holdMarked are when the hold was first asked for, and known to be in the marker.
	holdAsked, holdMarked time.Time
	// ends and resumes are the runs of those commands, and grants go from a request to the end of its lease.
	ends, resumes, grants []*span
	quiet                 bool
	broken                error
}

func (m *leaseModel) locked() (unlock func()) {
	m.mu.Lock()
	return m.mu.Unlock
}

func (m *leaseModel) require(ok bool, promise int, rule string) {
	if !ok {
		m.broken = cmp.Or(m.broken, fmt.Errorf("promise %d is broken: %s, %s after the start", promise, rule, time.Since(m.created)))
	}
}

func (m *leaseModel) verdict() error {
	defer m.locked()()
	return m.broken
}

func (m *leaseModel) begin(entry schema.Sandbox) {
	m.entry, m.created, m.startedAt = entry, time.Now(), time.Now()
}

func (m *leaseModel) during(runs *[]*span) (over func()) {
	defer m.locked()()
	run := &span{from: time.Now()}
	*runs = append(*runs, run)
	return func() {
		defer m.locked()()
		run.to = time.Now().Add(slowestCall) // Its last call may still be on its way.
	}
}

func (m *leaseModel) holding() {
	defer m.locked()()
	m.holdAsked = cmp.Or(m.holdAsked, time.Now())
}

func (m *leaseModel) held() {
	defer m.locked()()
	m.holdMarked = cmp.Or(m.holdMarked, time.Now())
}

// heldSince reports whether the hold has surely been Active or Released from then until now.
func (m *leaseModel) heldSince(then time.Time) bool {
	return !m.holdMarked.IsZero() && m.holdMarked.Before(then) && !anyTouches(m.resumes, m.holdAsked, time.Now())
}

func (m *leaseModel) expiredAt(then time.Time) bool {
	return m.entry.MaxAge > 0 && then.Sub(m.created) >= m.entry.MaxAge
}

// overruled reports whether something stronger than a lease may have asked for a stop.
func (m *leaseModel) overruled() bool { return !m.holdAsked.IsZero() || m.expiredAt(time.Now()) }

// granted judges a lease that was answered with "Running".
func (m *leaseModel) granted(asked time.Time, length time.Duration, status Status, wake bool) {
	defer m.locked()()
	m.require(!m.heldSince(asked), 1, "a lease was granted on a sandbox that is held or Released")
	m.require(!m.expiredAt(asked), 9, "a lease was granted on a sandbox that has expired")
	m.require(status.Phase == schema.Running && status.Lease != nil, 9, "a lease was granted, but its answer does not say so")
	if m.broken != nil || m.overruled() || anyTouches(m.ends, asked, time.Now()) {
		return
	}
	m.require(!m.startedAt.IsZero(), 9, "a lease was granted on a sandbox that is stopped")
	m.require(!wake || !time.Now().Before(m.readyAt), 9, "a wake was answered before the sandbox was healthy")
	m.require(status.Lease.Until.Sub(asked) >= length/2-staleBy, 9, "a lease is shorter than was asked for")
	m.grants = append(m.grants, &span{asked, status.Lease.Until})
}

func (m *leaseModel) startedBySandhold() {
	defer m.locked()()
	decided := time.Now().Add(-staleBy)
	m.require(!m.heldSince(decided), 1, "a sandbox was started that is held or Released")
	m.require(!m.expiredAt(decided), 9, "a sandbox was started that has expired")
}

func (m *leaseModel) started(boot time.Duration) {
	defer m.locked()()
	m.startedAt, m.readyAt = time.Now(), time.Now().Add(boot)
}

func (m *leaseModel) stopBegins() {
	defer m.locked()()
	age := time.Since(m.startedAt)
	if m.entry.IdleAfter > 0 && !m.overruled() && age > staleBy {
		m.require(age >= m.entry.IdleAfter, 9, "a sandbox was stopped before idleAfter had passed")
		m.require(!time.Now().Before(m.readyAt), 9, "a sandbox was stopped as idle while it was starting")
	}
}

func (m *leaseModel) stopped() {
	defer m.locked()()
	m.startedAt = time.Time{}
	for _, grant := range m.grants {
		live := grant.to.After(time.Now()) && !anyTouches(m.ends, grant.from, time.Now())
		m.require(!live || m.overruled(), 9, "a sandbox was stopped under a lease that had been granted")
	}
}

// applied judges an apply that has just ended without an error.
func (m *leaseModel) applied(began time.Time) {
	defer m.locked()()
	ranThroughout := !m.startedAt.IsZero() && m.startedAt.Before(began)
	m.require(!ranThroughout || !m.expiredAt(began), 9, "apply left a sandbox running past its maxAge")
}

func (m *leaseModel) deleted() {
	defer m.locked()()
	m.require(false, 7, "idleness deleted a sandbox")
}

// settled takes the sandbox as an apply has left it, long after the last lease.
func (m *leaseModel) settled(sb drivers.Sandbox) {
	defer m.locked()()
	m.require(sb.Phase == schema.Suspended, 6, "apply left an idle sandbox running")
	m.quiet = true
}

func (m *leaseModel) wrote() {
	defer m.locked()()
	m.require(!m.quiet, 6, "a second apply wrote to the engine")
}
