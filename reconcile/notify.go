package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

const (
	// remindAfter is how long to wait before notifying again of a stop that keeps failing.
	remindAfter = time.Hour
	// maxTold limits the notifications that are remembered. It leaves room for a hold of 10,000 sandboxes.
	maxTold = 50_000
	// A run spends at most announcePatience on all its announcements, and makes announceAtOnce at a time.
	announcePatience     = 2 * time.Second
	announceAtOnce       = 16
	maxAnnouncementBytes = 1024
)

// NotificationKind says what has happened.
type NotificationKind string

// The kinds.
const (
	NotifyHold        NotificationKind = "hold"        // a hold is recorded, and its stop begins
	NotifyRelease     NotificationKind = "release"     // a release is recorded
	NotifyViolation   NotificationKind = "violation"   // something else started a held sandbox
	NotifyUnconfirmed NotificationKind = "unconfirmed" // a held sandbox was not seen to stop
	NotifyAlertLimit  NotificationKind = "alert_limit" // an alert held nothing, because of the limit
)

// Notification is what [Config.Notify] hears. Its text is as users and engines gave it, not escaped.
type Notification struct {
	Kind NotificationKind `json:"kind"`
	Time time.Time        `json:"time"`
	// Name, Address and NativeID are as in a [Change].
	Name     string         `json:"name"`
	Address  schema.Address `json:"address"`
	NativeID string         `json:"nativeId,omitempty"`
	HoldID   string         `json:"holdId,omitempty"`
	// Actor is set for a hold or a release, and Reason is then the actor's.
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Text says it in a sentence.
	Text string `json:"text"`
}

// announcements has the form that each kind takes on an engine.
var announcements = map[NotificationKind]drivers.Announcement{
	NotifyHold:        {Reason: "Held", Warning: true},
	NotifyRelease:     {Reason: "Released"},
	NotifyViolation:   {Reason: "HoldViolated", Warning: true},
	NotifyUnconfirmed: {Reason: "StopNotConfirmed", Warning: true},
}

// news is a notification, and the sandbox that it is about.
type news struct {
	Notification
	about *rules.Facts
}

func (r *Reconciler) newsOf(f *rules.Facts, kind NotificationKind, holdID, actor, reason string) news {
	n := Notification{
		Kind: kind, Time: r.now(), Name: f.Name(), Address: f.Address, NativeID: f.Seen.NativeID, HoldID: holdID, Actor: actor, Reason: reason,
	}
	switch kind {
	case NotifyHold:
		n.Text = fmt.Sprintf("Held %s under %s", n.Name, holdID)
	case NotifyRelease:
		n.Text = fmt.Sprintf("Released %s from %s", n.Name, holdID)
	case NotifyViolation:
		n.Text = "Violation on " + n.Name
	case NotifyUnconfirmed:
		n.Text = fmt.Sprintf("Sandbox %s may still be running under %s", n.Name, cmp.Or(holdID, "its hold"))
	case NotifyAlertLimit:
		n.Text = "An alert did not hold " + n.Name
	}
	if actor != "" {
		n.Text += ", by " + actor
	}
	if reason != "" {
		n.Text += ": " + reason
	}
	return news{n, f}
}

// topic identifies what a notification is about. A notification with the same topic as an earlier
// one is a repeat.
type topic struct {
	kind                   NotificationKind
	endpoint, name, holdID string
}

func (n news) topic() topic { return topic{n.Kind, n.about.Endpoint, n.about.Seen.Name, n.HoldID} }

// told has the topics that a [Reconciler] and its views have notified of lately.
type told struct {
	mu     sync.Mutex
	topics *cache.LRUExpireCache
}

func newTold() *told { return &told{topics: cache.NewLRUExpireCache(maxTold)} }

// first reports whether the topic is new. If it is, the topic counts as a repeat until the quiet time has passed.
func (t *told) first(about topic, quiet time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.topics.Get(about)
	if !known {
		t.topics.Add(about, nil, quiet)
	}
	return !known
}

// witness returns a [batch.Runner.Witness]. It notifies of a hold before the stop, because the stop
// may take a whole grace period. It announces the hold to the engine only after the stop, so that
// announcements do not compete with the stop.
func (r *Reconciler) witness(heard callbacks) func(context.Context, batch.Batch) func(*Report) {
	if r.config.Notify == nil && !r.config.Announce {
		return nil
	}
	tell := func(all []news) []news {
		all = slices.DeleteFunc(all, func(n news) bool { return !r.told.first(n.topic(), remindAfter) })
		if r.config.Notify != nil {
			for _, n := range all {
				heard.notify.Send(n.Notification)
			}
		}
		return all
	}
	return func(ctx context.Context, b batch.Batch) func(*Report) {
		early := tell(r.recorded(b))
		return func(done *Report) {
			all := slices.Concat(early, tell(r.troubles(b, done)))
			r.forgetTroubles(b, done)
			if announcer, ok := drivers.As[drivers.Announcer](b.Survey.Endpoint.Backend.Driver); ok && r.config.Announce && len(all) > 0 {
				heard.announcing.Go(func() { announce(ctx, announcer, all) })
			}
		}
	}
}

// recorded returns the news of the holds and releases that the batch has recorded. A repeated hold,
// or one that was read from a marker, has no step that records it, and so makes no news.
func (r *Reconciler) recorded(b batch.Batch) (all []news) {
	for _, p := range b.Plans {
		for _, step := range p.Steps {
			switch {
			case step.Verb != rules.Record:
			case step.Action == schema.ActionHold:
				all = append(all, r.newsOf(&p.Facts, NotifyHold, step.Hold.ID, step.Hold.Actor, step.Reason))
			case step.Action == schema.ActionRelease && p.Found.Knows(step.Hold.ID):
				all = append(all, r.newsOf(&p.Facts, NotifyRelease, step.Hold.ID, step.Hold.ReleasedBy, step.Hold.ReleaseReason))
			}
		}
	}
	return all
}

// troubles returns the violations and the unconfirmed stops in a batch's report.
func (r *Reconciler) troubles(b batch.Batch, done *Report) (all []news) {
	facts := factsByAddress(b)
	add := func(kind NotificationKind, address schema.Address, reason string) {
		if f := facts[address]; f != nil {
			all = append(all, r.newsOf(f, kind, activeID(f), "", reason))
		}
	}
	for _, c := range done.Changes {
		if c.Violation {
			add(NotifyViolation, c.Address, c.Reason)
		}
	}
	for _, p := range done.Problems {
		if p.Code == CodeStopNotConfirmed {
			add(NotifyUnconfirmed, p.Address, p.Message)
		}
	}
	return all
}

// forgetTroubles forgets the violations and unconfirmed stops of each sandbox that is now
// contained, so that its next trouble is not taken for a repeat.
func (r *Reconciler) forgetTroubles(b batch.Batch, done *Report) {
	facts := factsByAddress(b)
	for _, s := range done.Sandboxes {
		if f := facts[s.Address]; f != nil && s.Contained() {
			r.told.topics.Remove(topic{NotifyViolation, f.Endpoint, f.Seen.Name, activeID(f)})
			r.told.topics.Remove(topic{NotifyUnconfirmed, f.Endpoint, f.Seen.Name, activeID(f)})
		}
	}
}

func factsByAddress(b batch.Batch) map[schema.Address]*rules.Facts {
	facts := make(map[schema.Address]*rules.Facts, len(b.Plans))
	for _, p := range b.Plans {
		facts[p.Facts.Address] = &p.Facts
	}
	return facts
}

func activeID(f *rules.Facts) string {
	hold, _ := ledger.First(f.Holds, schema.Active)
	return hold.ID
}

// announce passes the news to the engine, and ignores failures. An engine that refuses, or is slow,
// does not change the run's result.
func announce(ctx context.Context, to drivers.Announcer, all []news) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), announcePatience)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(announceAtOnce)
	for _, n := range all {
		what := announcements[n.Kind]
		what.Message = text.Fit(text.Escape(n.Text), maxAnnouncementBytes)
		group.Go(func() error { return to.Announce(ctx, n.about.Seen, what) })
	}
	_ = group.Wait()
}
