package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// expiry is what the cluster will do to a sandbox when its time comes.
type expiry struct {
	Sandbox, Claim lifecycle
	Claimed        bool
	// Created is the claim's creation if there is one. Time in a warm pool does not count.
	Created time.Time

	Expired, Suspended, Deleting bool
}

func (b binding) expiry(now time.Time) expiry {
	s := b.sandbox
	e := expiry{Sandbox: s.Spec.lifecycle, Suspended: s.mode() == schema.ModeSuspended, Deleting: b.deleting()}
	e.Created = s.CreationTimestamp
	if b.claim != nil {
		e.Claim, e.Claimed = b.claim.Spec.Lifecycle, true
		e.Created = b.claim.CreationTimestamp
	} else if b.awaitsClaim() {
		e.Created = time.Time{}
	}
	ready, fresh := s.condition(conditionReady) // The controller's clock may be ahead of ours.
	e.Expired = e.Sandbox.past(now) || e.Claim.past(now) || fresh && ready.Reason == reasonExpired
	return e
}

// awaitsClaim reports whether a claim has taken the Sandbox, and does not name it yet. Its
// own times may then be from a warm pool, and the labels that would pin it are not known.
func (b binding) awaitsClaim() bool { return b.claim == nil && b.sandbox.claimName() != "" }

// disposals lists the settings that will delete the storage. Any expiry of a claim does:
// its Retain keeps only the claim.
func (e expiry) disposals() (settings, consequences []string) {
	if e.Deleting {
		return nil, nil
	}
	if at := e.Sandbox.ShutdownTime; !at.IsZero() && e.Sandbox.ShutdownPolicy == schema.Delete {
		settings = append(settings, "shutdownPolicy Delete at "+timeText(at))
		consequences = append(consequences, "at "+timeText(at)+" the cluster deletes the Sandbox and its volumes (shutdownPolicy Delete)")
	}
	var outcome string
	switch policy := e.Claim.ShutdownPolicy; policy {
	case schema.Delete:
		outcome = "the claim, and then the Sandbox and its volumes (the claim's shutdownPolicy Delete)"
	case deleteForeground:
		outcome = "the Sandbox and its volumes, and then the claim (the claim's shutdownPolicy DeleteForeground)"
	default:
		outcome = "the Sandbox and its volumes (a claim's shutdownPolicy Retain keeps only the claim)"
	}
	if at := e.Claim.ShutdownTime; !at.IsZero() {
		settings = append(settings, "the claim's shutdownTime "+timeText(at))
		consequences = append(consequences, "at "+timeText(at)+" the cluster deletes "+outcome)
	}
	if ttl := e.Claim.TTLSecondsAfterFinished; ttl != nil {
		settings = append(settings, fmt.Sprint("the claim's ttlSecondsAfterFinished ", *ttl))
		consequences = append(consequences, fmt.Sprintf("%d s after its pod finishes the cluster deletes %s", *ttl, outcome))
	}
	return settings, consequences
}

const deleteForeground schema.ShutdownPolicy = "DeleteForeground"

func (e expiry) disposal() string {
	settings, _ := e.disposals()
	return strings.Join(settings, " and ")
}

func (e expiry) warnings() []string {
	_, consequences := e.disposals()
	return consequences
}

// with returns the expiry once the declared settings are written.
//
// The time goes on the Sandbox, where expiry can keep the storage. Delete goes on the
// claim, if there is one, which would replace a Sandbox that deleted itself.
func (e expiry) with(want schema.Sandbox) expiry {
	if e.Deleting {
		return e // If the claim's expiry were removed now, the claim would make a new Sandbox.
	}
	at := want.ShutdownTimeOf(e.Created).Truncate(time.Second)
	if want.ShutdownTime.IsZero() && !at.IsZero() {
		return e.cappedAt(at, want.ShutdownPolicy)
	}
	if !at.IsZero() {
		e.Sandbox.ShutdownTime = at
		if want.ShutdownPolicy == schema.Delete && e.Claimed || e.Claim.past(at) {
			e.Claim.ShutdownTime = at
		}
	}
	return e.withPolicy(want.ShutdownPolicy)
}

// cappedAt is [expiry.with] for a maxAge alone, which never extends a life. An earlier time
// is someone else's, such as a client's idle timer. It stays, and is not made to delete.
func (e expiry) cappedAt(at time.Time, policy schema.ShutdownPolicy) expiry {
	if e.Expired && policy != schema.Retain {
		return e // A new time on the Sandbox would look like a request to revive it.
	}
	if policy == "" && e.Sandbox.ShutdownPolicy == schema.Delete {
		return e // The cluster would delete at a time that only asks for a stop. sandhold stops it itself.
	}
	earlier := func(l lifecycle) bool { return !l.ShutdownTime.IsZero() && l.ShutdownTime.Before(at) }
	if policy == schema.Retain && earlier(e.Claim) {
		at = e.Claim.ShutdownTime // Retain takes the time off the claim.
	}
	if !earlier(e.Sandbox) {
		e.Sandbox.ShutdownTime = at
	}
	switch {
	case policy != schema.Delete:
	case e.Claimed && earlier(e.Claim), !e.Claimed && earlier(e.Sandbox):
		return e
	case e.Claimed:
		e.Claim.ShutdownTime = at
	}
	return e.withPolicy(policy)
}

func (e expiry) withPolicy(policy schema.ShutdownPolicy) expiry {
	switch {
	case policy == schema.Retain:
		e.Sandbox.ShutdownPolicy = schema.Retain
		e.Claim.ShutdownTime, e.Claim.TTLSecondsAfterFinished = time.Time{}, nil
	case policy == schema.Delete && !e.Claimed:
		e.Sandbox.ShutdownPolicy = schema.Delete
	case policy == schema.Delete && e.Claim.ShutdownPolicy != deleteForeground:
		e.Claim.ShutdownPolicy = schema.Delete
	}
	return e
}

// revivedBy reports whether next would bring back a sandbox that only its expiry keeps down.
func (e expiry) revivedBy(next expiry, now time.Time) bool {
	return e.Expired && !e.Suspended && !next.Sandbox.ShutdownTime.Equal(e.Sandbox.ShutdownTime) &&
		!next.Sandbox.past(now)
}

// changesTo returns the fields that differ, as a merge patch and in words.
func (l lifecycle) changesTo(next lifecycle, whose string) (fields map[string]any, summary []string) {
	fields = map[string]any{}
	compare := func(field, from, to string) {
		if from == to {
			return
		}
		summary = append(summary, fmt.Sprintf("%s%s %s → %s", whose, field, cmp.Or(from, "none"), cmp.Or(to, "none")))
		if fields[field] = to; to == "" {
			fields[field] = nil
		}
	}
	compare("shutdownTime", timeText(l.ShutdownTime), timeText(next.ShutdownTime))
	compare("shutdownPolicy", string(cmp.Or(l.ShutdownPolicy, schema.Retain)), string(cmp.Or(next.ShutdownPolicy, schema.Retain)))
	if l.TTLSecondsAfterFinished != nil && next.TTLSecondsAfterFinished == nil {
		compare("ttlSecondsAfterFinished", fmt.Sprint(*l.TTLSecondsAfterFinished), "")
	}
	return fields, summary
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func (d *driver) Diff(sb drivers.Sandbox, want schema.Sandbox) drivers.Difference {
	seen, ok := sb.Settings.(expiry)
	if !ok {
		return drivers.Difference{}
	}
	next := seen.with(want)
	_, onSandbox := seen.Sandbox.changesTo(next.Sandbox, "")
	_, onClaim := seen.Claim.changesTo(next.Claim, "the claim's ")
	return drivers.Difference{Summary: strings.Join(append(onSandbox, onClaim...), ", "), Revives: seen.revivedBy(next, d.now())}
}

func (d *driver) Configure(ctx context.Context, sb drivers.Sandbox, want schema.Sandbox) error {
	return d.changeSeen(ctx, sb, func(l *located) error { return l.configure(ctx, want) })
}

func (d *driver) DisarmDisposal(ctx context.Context, sb drivers.Sandbox) error {
	return d.change(ctx, sb.Ref, func(l *located) error {
		if l.sandbox == nil {
			return nil
		}
		return l.configure(ctx, schema.Sandbox{ShutdownPolicy: schema.Retain})
	})
}

// DisarmRevival has nothing to do: the cluster starts no Sandbox whose mode is Suspended.
func (d *driver) DisarmRevival(context.Context, drivers.Sandbox) error { return nil }

func (l *located) configure(ctx context.Context, want schema.Sandbox) error {
	seen := l.expiry(l.now())
	next, e := seen.with(want), newEdit()
	e.spec, _ = seen.Sandbox.changesTo(next.Sandbox, "")
	if seen.revivedBy(next, l.now()) {
		l.askToStop(ctx, e)
	}
	if err := l.patchSandbox(ctx, e); err != nil {
		return err
	}
	if fields, _ := seen.Claim.changesTo(next.Claim, ""); len(fields) > 0 {
		e := newEdit()
		e.spec["lifecycle"] = fields
		return l.patchClaim(ctx, e)
	}
	return nil
}
