package drivers

import (
	"context"
	"time"
)

// Noter is a driver that keeps notes on its back end, apart from the markers. Leases are
// stored in them. A driver does not look into a note's text.
type Noter interface {
	// Notes reads the sandbox's notes afresh. The result has every note that was there
	// throughout the call. [Snapshot.Notes] has those of a whole target.
	Notes(ctx context.Context, sb Sandbox) ([]Note, error)
	// EditNotes first adds notes, and then removes those with the given IDs, which need not
	// exist. It leaves all other notes as they are, whoever else is writing, and changes
	// neither the sandbox's phase nor its Version. The sandbox is not Missing.
	EditNotes(ctx context.Context, sb Sandbox, add []Note, remove []string) error
}

// Note is a short text about one sandbox. It never changes. It outlasts a suspend, and goes
// when Delete removes the sandbox.
type Note struct {
	// Name is the sandbox's, as Observe reports it. EditNotes ignores it.
	Name string
	// ID is used once. It is up to 40 of a-z, 0-9 and "-", with no "-" at either end.
	ID string
	// Text is one line of UTF-8, of up to 2 KiB. If a note has been damaged on the back end,
	// Text is whatever can be read of it.
	Text string
	// Expires is when a [Tidier] may remove the note. It need not be set in a note that is read.
	Expires time.Time
}

// Announced starts the ID of a note whose addition a [Watcher] reports. It reports no other
// change to notes, since a fleet renews its leases many times a second.
const Announced = "announced-"
