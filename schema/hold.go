package schema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on holds. They keep a marker within what every engine can store.
const (
	MaxReasonBytes = 512
	MaxActorBytes  = 128
	// MaxOpenHolds is not enforced, because a limit must never keep a hold from stopping a sandbox.
	//
	// Deprecated: A sandbox may have any number of holds.
	MaxOpenHolds = 16
)

// HoldState is the stage of a hold. The stages are ordered, and a hold never moves back to an earlier one.
type HoldState uint8

// The stages of a hold. The zero value is Active.
const (
	Active   HoldState = iota // the sandbox is stopped and kept stopped
	Released                  // sandhold does not start it, but other clients may
	Closed                    // the mode applies again
)

var holdStateNames = []string{"Active", "Released", "Closed"}

func (s HoldState) String() string { return nameOf(holdStateNames, s) }

// MarshalText implements [encoding.TextMarshaler].
func (s HoldState) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *HoldState) UnmarshalText(text []byte) error {
	return parseName(holdStateNames, string(text), s)
}

// Hold is an order to keep a sandbox stopped. Its ID is never reused.
type Hold struct {
	ID         string    `json:"id"`
	State      HoldState `json:"state"`
	Reason     string    `json:"reason,omitempty"`
	Actor      string    `json:"actor,omitempty"`
	CreatedAt  time.Time `json:"createdAt,omitzero"`
	ReleasedBy string    `json:"releasedBy,omitempty"`
	ReleasedAt time.Time `json:"releasedAt,omitzero"`
	// Freeze asks to freeze the sandbox instead of stopping it, which keeps its memory.
	Freeze bool `json:"freeze,omitempty"`

	// A marker of format 1 has no place for the fields below, so they are stored beside it.

	// PhaseBefore is what the sandbox was seen doing when the hold was placed.
	PhaseBefore   Phase     `json:"phaseBefore,omitzero"`
	ReleaseReason string    `json:"releaseReason,omitempty"`
	ClosedBy      string    `json:"closedBy,omitempty"`
	ClosedAt      time.Time `json:"closedAt,omitzero"`
}

// Merge joins two copies of one hold. Closed overrides Released, and Released overrides Active. If both are
// at the same stage, other wins. The losing copy only fills in fields that the winner leaves blank.
func (h Hold) Merge(other Hold) Hold {
	if h.State > other.State {
		h, other = other, h
	}
	other.Reason = cmp.Or(other.Reason, h.Reason)
	other.Actor = cmp.Or(other.Actor, h.Actor)
	other.CreatedAt = cmp.Or(other.CreatedAt, h.CreatedAt)
	other.ReleasedBy = cmp.Or(other.ReleasedBy, h.ReleasedBy)
	other.ReleasedAt = cmp.Or(other.ReleasedAt, h.ReleasedAt)
	other.PhaseBefore = cmp.Or(other.PhaseBefore, h.PhaseBefore)
	other.ReleaseReason = cmp.Or(other.ReleaseReason, h.ReleaseReason)
	other.ClosedBy = cmp.Or(other.ClosedBy, h.ClosedBy)
	other.ClosedAt = cmp.Or(other.ClosedAt, h.ClosedAt)
	return other
}

// The length is checked separately, because a pattern with a repeat count is slow to compile.
const maxHoldIDBytes = 63

var holdID = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// Validate checks the hold against the limits on its ID and text.
func (h Hold) Validate() error {
	if len(h.ID) > maxHoldIDBytes || !holdID.MatchString(h.ID) {
		return fmt.Errorf("hold ID %.80q must be 1 to 63 of A-Z, a-z, 0-9, '.', '_' and '-'", h.ID)
	}
	return errors.Join(
		checkField("reason", h.Reason, MaxReasonBytes),
		checkField("actor", h.Actor, MaxActorBytes),
		checkField("releasing actor", h.ReleasedBy, MaxActorBytes),
		checkField("reason for the release", h.ReleaseReason, MaxReasonBytes),
		checkField("closing actor", h.ClosedBy, MaxActorBytes),
	)
}

func checkField(name, value string, limit int) error {
	if len(value) > limit {
		return fmt.Errorf("the %s is %d bytes long; the limit is %d", name, len(value), limit)
	}
	if err := checkText(value); err != nil {
		return fmt.Errorf("the %s %w", name, err)
	}
	return nil
}

func checkText(s string) error {
	switch {
	case !utf8.ValidString(s):
		return errors.New("is not valid UTF-8")
	case strings.ContainsFunc(s, unicode.IsControl):
		return errors.New("contains a line break or another control character")
	}
	return nil
}

// Record ties a hold to a sandbox. It is what the state and the markers store.
//
// Records with the same Name and hold ID are copies of one hold. That hold binds the sandbox that has the
// name now, and every sandbox whose native ID is in one of the copies. So a sandbox stays held if it is
// renamed or recreated.
type Record struct {
	// Name is what the sandbox was called on its engine when the hold was placed.
	Name     string `json:"name"`
	NativeID string `json:"nativeId,omitempty"`
	Hold
	// Fault says why a marker could not be read. Such a record has no hold ID, counts
	// as Active and is never stored.
	Fault string `json:"-"`
	// Image is what the sandbox with this native ID ran. It is stored so that sandhold can still name the
	// image after the sandbox is gone. A marker of format 1 has no place for it, so it is kept beside the
	// marker.
	Image string `json:"-"`
}
