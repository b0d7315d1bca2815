package drivers

import (
	"context"
	"time"
)

// Noter is a driver that keeps notes on its engine, apart from the markers. Leases are
// stored in them. A driver does not look into a note's text.
type Noter interface {
	// Notes reads the sandbox's notes, never from a cache. The result has every note that existed throughout
	// the call. [Snapshot.Notes] has the notes of a whole target.
	Notes(ctx context.Context, sb Sandbox) ([]Note, error)
	// EditNotes first adds notes, and then removes the notes with the given IDs, which need not exist. It
	// leaves all other notes as they are, even if others write at the same time. It changes neither the
	// sandbox's phase nor its Version. The caller never passes a Missing sandbox.
	EditNotes(ctx context.Context, sb Sandbox, add []Note, remove []string) error
}

// Note is a short text about one sandbox. A note is never edited. It survives a suspend, and Delete removes
// it with the sandbox.
type Note struct {
	// Name is the sandbox's name, as Observe reports it. EditNotes ignores it.
	Name string
	// ID is never reused. It has up to 40 characters of a-z, 0-9 and "-", with no "-" at either end.
	ID string
	// Text is one line of UTF-8, of up to 2 KiB. If a note has been damaged on the engine,
	// Text is whatever can be read of it.
	Text string
	// Expires is when a [Tidier] may remove the note. It need not be set in a note that is read.
	Expires time.Time
}

// Announced is a prefix for the IDs of notes. A [Watcher] reports when a note with such an ID is added. It
// reports no other change to notes, because a fleet renews its leases many times a second.
const Announced = "announced-"
