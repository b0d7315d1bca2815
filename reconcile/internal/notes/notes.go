// Package notes is the format of what sandhold keeps in a sandbox's [drivers.Note]s: leases,
// and notices that a stop is under way. It does no I/O and reads no clock.
//
// A note never changes. To renew a lease, sandhold adds a new note, and then removes the notes that
// do not outlast it. The note that ends last is the one that counts, so neither a crash nor a late
// writer can shorten a lease.
package notes

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const format = 1

// A note's ID starts with its kind. Other kinds are those of a later version, and are ignored.
const (
	kindLease = "lease-"
	kindStop  = "stop-"
	// kindEnd records that a lease was ended early. Its prefix makes the engine announce it, so
	// that watchers notice.
	kindEnd = drivers.Announced + "end-"
)

// horizon is how far in the future a valid lease can end. It allows for the tenth that a renewal
// adds, and for a clock that is somewhat off.
const horizon = schema.MaxLease + 24*time.Hour

type document struct {
	Format int `json:"format"`
	schema.Lease
	TakenAt time.Time `json:"takenAt,omitzero"`
}

// Lease returns a new note for a lease that is taken now.
func Lease(lease schema.Lease, now time.Time) drivers.Note {
	return encode(kindLease, document{format, lease, now})
}

// End returns a new note which says that the lease has just been ended.
func End(actor string, now time.Time) drivers.Note {
	return encode(kindEnd, document{format, schema.Lease{Until: now, Holder: actor}, now})
}

// Stop returns a new notice, which says that a stop may take effect until the given time.
func Stop(until time.Time) drivers.Note {
	return encode(kindStop, document{Format: format, Lease: schema.Lease{Until: until}})
}

func encode(kind string, doc document) drivers.Note {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // Escaping takes six bytes for each "<", which could make the note too large.
	_ = encoder.Encode(doc)      // Only a year past 9999 fails.
	return drivers.Note{ID: kind + strings.ToLower(rand.Text()[:16]), Text: strings.TrimSpace(text.String()), Expires: doc.Until}
}

// Board is all the notes of one sandbox. The zero value has none.
type Board []entry

type entry struct {
	id string
	document
	unreadable error
}

// Read decodes the notes.
func Read(notes ...drivers.Note) (board Board) {
	for _, note := range notes {
		if !slices.ContainsFunc([]string{kindLease, kindStop, kindEnd}, func(kind string) bool { return strings.HasPrefix(note.ID, kind) }) {
			continue
		}
		e := entry{id: note.ID}
		e.unreadable = json.Unmarshal([]byte(note.Text), &e.document)
		if e.Format > format {
			e.unreadable = fmt.Errorf("format %d needs a newer sandhold", e.Format)
		} else if e.unreadable == nil && (e.Format != format || e.Until.IsZero()) {
			e.unreadable = errors.New("it has no format or no end")
		}
		board = append(board, e)
	}
	return board
}

func (e entry) isStop() bool { return strings.HasPrefix(e.id, kindStop) }

// fault says why the note does not count, or is nil.
func (e entry) fault(now time.Time) error {
	if e.unreadable == nil && e.Until.Sub(now) > horizon {
		return errors.New("it ends later than any lease may")
	}
	return e.unreadable
}

// live reports whether the note is in force. A note of kindEnd never is, even if its writer's clock was ahead.
func (e entry) live(now time.Time) bool {
	return e.fault(now) == nil && e.Until.After(now) && !strings.HasPrefix(e.id, kindEnd)
}

// Live is a lease that has not ended.
type Live struct {
	schema.Lease
	// TakenAt is when its note was written.
	TakenAt time.Time
}

// Lease returns the live lease that ends last, if there is one.
func (b Board) Lease(now time.Time) (last Live, found bool) {
	for _, e := range b {
		if !e.isStop() && e.live(now) && e.Until.After(last.Until) {
			last, found = Live{e.Lease, e.TakenAt}, true
		}
	}
	return last, found
}

// Until returns when the live lease ends, or the zero time.
func (b Board) Until(now time.Time) time.Time {
	lease, _ := b.Lease(now)
	return lease.Until
}

// HadLease reports whether there is a lease, live or not.
func (b Board) HadLease() bool {
	return slices.ContainsFunc(b, func(e entry) bool { return !e.isStop() && e.unreadable == nil })
}

// Stopping reports whether someone has given notice of a stop that may still land.
func (b Board) Stopping(now time.Time) bool {
	return slices.ContainsFunc(b, func(e entry) bool { return e.isStop() && e.live(now) })
}

// Faults returns the reason for each note that does not count.
func (b Board) Faults(now time.Time) (faults []string) {
	for _, e := range b {
		if err := e.fault(now); err != nil {
			faults = append(faults, fmt.Sprintf("%s: %v", e.id, err))
		}
	}
	return faults
}

// Spent returns the IDs of the notes that can be removed: those that have run out, and the leases
// that end no later than until. It leaves out unreadable notes, because a newer sandhold may depend
// on them.
func (b Board) Spent(now, until time.Time) []string {
	return b.ids(func(e entry) bool {
		return e.fault(now) == nil && (!e.live(now) || !e.isStop() && !e.Until.After(until))
	})
}

// Endable returns the IDs of the notes to remove when a lease is ended. That is all of them, except
// the notices of stops that may still take effect.
func (b Board) Endable(now time.Time) []string {
	return b.ids(func(e entry) bool { return !e.isStop() || !e.live(now) })
}

func (b Board) ids(chosen func(entry) bool) (ids []string) {
	for _, e := range b {
		if chosen(e) {
			ids = append(ids, e.id)
		}
	}
	return ids
}

// Edited returns the board as it is after [drivers.Noter.EditNotes].
func (b Board) Edited(added drivers.Note, removed []string) Board {
	return slices.DeleteFunc(slices.Concat(b, Read(added)), func(e entry) bool { return slices.Contains(removed, e.id) })
}
