package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Timeline is a history as it was at one moment, to be read in pages. It keeps no stored
// event in memory but the open ones. It is safe for concurrent use.
type Timeline struct {
	store journal.Store
	query state.EventQuery
	// intents are the events that were open at that moment, by serial. They may have ended since.
	intents map[int64]schema.Event
	// marked are the events that only the markers know of, oldest first.
	marked []schema.Event
	moment time.Time
	// err is why the state could not be read then.
	err error
}

// fixMoment notes where the history ends now, and which of its events may yet change.
func (t *Timeline) fixMoment(tx *state.Tx) (err error) {
	t.query.LastSerial, err = tx.LastSerial()
	if err != nil {
		return err
	}
	intents, err := tx.AllIntents()
	t.intents = make(map[int64]schema.Event, len(intents))
	for _, intent := range intents {
		t.intents[intent.Serial] = intent
	}
	return err
}

// include adds the sandbox's names and its native ID to those that a narrow history has.
func (t *Timeline) include(f *rules.Facts) {
	if !t.query.Narrow {
		return
	}
	for _, name := range slices.Compact([]string{f.Seen.Name, f.Address.Name}) {
		t.query.Names = append(t.query.Names, state.Identity{Endpoint: f.Endpoint, Value: name})
	}
	if f.Seen.NativeID != "" {
		t.query.NativeIDs = append(t.query.NativeIDs, state.Identity{Endpoint: f.Endpoint, Value: f.Seen.NativeID})
	}
}

// when gives the time to sort by. A close that was read from a marker has none, and goes last.
func (t *Timeline) when(e schema.Event) time.Time {
	if e.Time.IsZero() {
		return t.moment
	}
	return e.Time
}

// cursor is how far the stored events and the marked ones have been read.
type cursor struct {
	seconds, nanos, serial int64
	marked                 uint
}

const cursorFormat = "%d_%d_%d_%d"

func (c cursor) String() string {
	return fmt.Sprintf(cursorFormat, c.seconds, c.nanos, c.serial, c.marked)
}

func (t *Timeline) parseCursor(text string) (c cursor, err error) {
	if text == "" {
		return cursor{seconds: time.Time{}.Unix()}, nil
	}
	_, _ = fmt.Sscanf(text, cursorFormat, &c.seconds, &c.nanos, &c.serial, &c.marked) // What it cannot read comes out differently.
	if c.String() != text || c.marked > uint(len(t.marked)) {
		return c, report.Problemf(CodeInvalid, "%.80q is not a place in this history", text)
	}
	return c, nil
}

// Page returns up to size events, oldest first. Pass "" as from for the first page, and then
// each page's next, which is "" after the last. Events that have been pruned meanwhile are left out.
func (t *Timeline) Page(ctx context.Context, from string, size int) (events []schema.Event, next string, err error) {
	if t.err != nil {
		return nil, "", t.err
	}
	at, err := t.parseCursor(from)
	if err != nil {
		return nil, "", err
	}
	size = max(1, size)
	query := t.query
	query.After = state.Position{Time: time.Unix(at.seconds, at.nanos), Serial: at.serial}
	query.Limit = size + 1 // One more shows whether this page is the last.
	stored, err := journal.Read(ctx, t.store, func(tx *state.Tx) ([]schema.Event, error) { return tx.Events(query) })
	if err != nil {
		return nil, "", err
	}
	marked := t.marked[at.marked:]
	events = make([]schema.Event, 0, min(size, len(stored)+len(marked)))
	for len(events) < cap(events) {
		if len(stored) == 0 || len(marked) > 0 && t.when(marked[0]).Before(stored[0].Time) {
			events = append(events, marked[0])
			marked = marked[1:]
			at.marked++
			continue
		}
		event := stored[0]
		stored = stored[1:]
		at.seconds, at.nanos, at.serial = event.Time.Unix(), int64(event.Time.Nanosecond()), event.Serial
		if intent, wasOpen := t.intents[event.Serial]; wasOpen {
			event = intent
		}
		events = append(events, event)
	}
	if len(stored)+len(marked) > 0 {
		next = at.String()
	}
	return events, next, nil
}

// setMarked keeps those of the events that pass the filter, in order.
func (t *Timeline) setMarked(events []schema.Event) {
	t.marked = slices.DeleteFunc(events, func(e schema.Event) bool { return !t.query.Filter.Admits(e) })
	slices.SortStableFunc(t.marked, func(a, b schema.Event) int { return t.when(a).Compare(t.when(b)) })
}
