// Package notes has the rules for [drivers.Note] that every driver applies in the same way.
package notes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sandhold/sandhold/drivers"
)

const (
	maxID = 40
	// MaxText is the length of the longest note, in bytes.
	MaxText = 2 << 10
)

var idPattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`)

// IsID reports whether id is valid for a note. Anything that is stored under an invalid ID is not a note.
func IsID(id string) bool { return len(id) <= maxID && idPattern.MatchString(id) }

// IsAnnounced reports whether a [drivers.Watcher] tells of the note's addition.
func IsAnnounced(id string) bool { return strings.HasPrefix(id, drivers.Announced) }

// Check validates the arguments of EditNotes, because IDs go into paths and keys. It fails if a note to add
// breaks the contract. It returns the IDs in remove that are valid.
func Check(add []drivers.Note, remove []string) ([]string, error) {
	for _, note := range add {
		if !IsID(note.ID) {
			return nil, drivers.NoEffect(fmt.Errorf(`a note's ID is up to %d of a-z, 0-9 and inner "-", not %.80q`, maxID, note.ID))
		}
		if len(note.Text) > MaxText || !utf8.ValidString(note.Text) || strings.Contains(note.Text, "\n") {
			return nil, drivers.NoEffect(fmt.Errorf("the note %s is not one line of UTF-8, of up to %d KiB", note.ID, MaxText>>10))
		}
	}
	return slices.DeleteFunc(slices.Clone(remove), func(id string) bool { return !IsID(id) }), nil
}
