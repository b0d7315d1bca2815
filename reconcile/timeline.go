package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// Timeline is a history as it was at one moment, to be read in pages. Of the state's events, it
// keeps only the open ones in memory. It is safe for concurrent use.
type Timeline struct {
	store journal.Store
	query state.EventQuery
	// intents are the events that were open at that moment, by serial. They may have ended since.
	intents map[int64]schema.Event
	// marked are the events that only the markers know of, oldest first.
	marked []schema.Event
	moment time.Time
	// err is why the state could not be read at that moment.
	err error
	// sight tells which events are within the bounds. A caller with bounds gets counts instead of
	// cursors, and places maps each count that was given out to its cursor.
	sight  survey.Sight
	places sync.Map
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

// include adds the sandbox's names and native ID to the query, if the history is only of some sandboxes.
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

// when returns the time by which to sort an event. A close that was read from a marker may have no
// time, and then goes last.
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
	_, _ = fmt.Sscanf(text, cursorFormat, &c.seconds, &c.nanos, &c.serial, &c.marked) // The next line catches bad text, which does not format back to itself.
	if c.String() != text || c.marked > uint(len(t.marked)) {
		return c, noSuchPlace(text)
	}
	return c, nil
}

func noSuchPlace(text string) error {
	return report.Problemf(CodeInvalid, "%.80q is not a page token of this history", text)
}

// Page returns up to size events, oldest first. Pass "" as from for the first page, and then
// each page's next, which is "" after the last. Events that have been pruned meanwhile are left out.
func (t *Timeline) Page(ctx context.Context, from string, size int) (events []schema.Event, next string, err error) {
	if t.err != nil {
		return nil, "", t.err
	} else if t.sight.Bounds.Confines() {
		return t.confinedPage(ctx, from, size)
	}
	return t.page(ctx, from, size)
}

func (t *Timeline) page(ctx context.Context, from string, size int) (events []schema.Event, next string, err error) {
	at, err := t.parseCursor(from)
	if err != nil {
		return nil, "", err
	}
	size = max(1, size)
	// Reading one event more than size shows whether this page is the last.
	stored, err := t.stored(ctx, state.Position{Time: time.Unix(at.seconds, at.nanos), Serial: at.serial}, size+1)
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

// stored returns the state's next events that are within the bounds. It returns at least count,
// unless there are no more.
func (t *Timeline) stored(ctx context.Context, after state.Position, count int) (events []schema.Event, err error) {
	query := t.query
	query.After, query.Limit = after, count
	for {
		read, err := journal.Read(ctx, t.store, func(tx *state.Tx) ([]schema.Event, error) { return tx.Events(query) })
		if err != nil || !t.sight.Bounds.Confines() {
			return read, err
		}
		for _, e := range read {
			query.After = state.Position{Time: e.Time, Serial: e.Serial}
			if t.sight.Has(state.Identity{Endpoint: e.Endpoint, Value: e.NativeID}, e.Address, e.Key) {
				events = append(events, e)
			}
		}
		if len(events) >= count || len(read) < query.Limit {
			return events, nil
		}
		query.Limit = historyPage
	}
}

// confinedPage is Page for a caller with bounds. It shows no serial, neither in an event nor in
// next, because gaps between serials would reveal how much happened outside the bounds. Instead,
// next is the number of events shown so far.
func (t *Timeline) confinedPage(ctx context.Context, from string, size int) (events []schema.Event, next string, err error) {
	shown, _ := strconv.Atoi(from) // If from is no number, it is not in t.places either, and is refused below.
	known, _ := t.places.Load(from)
	at, given := known.(string)
	if !given && from != "" {
		return nil, "", noSuchPlace(from)
	}
	events, at, err = t.page(ctx, at, size)
	for i, e := range events {
		events[i].Serial = 0
		if t.sight.Bounds.ByLabel() {
			events[i].Reason, events[i].Detail = rules.WithoutNeighbour(e), "" // An engine's error may name a neighbour too.
		}
	}
	if at != "" {
		next = strconv.Itoa(shown + len(events))
		t.places.Store(next, at)
	}
	return events, next, err
}

// setMarked keeps those of the events that pass the filter, in order.
func (t *Timeline) setMarked(events []schema.Event) {
	t.marked = slices.DeleteFunc(events, func(e schema.Event) bool { return !t.query.Filter.Admits(e) })
	slices.SortStableFunc(t.marked, func(a, b schema.Event) int { return t.when(a).Compare(t.when(b)) })
}
