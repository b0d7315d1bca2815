package drivertest

import (
	"context"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
)

// Notes implements [drivers.Noter].
func (f *Fake) Notes(ctx context.Context, seen drivers.Sandbox) ([]drivers.Note, error) {
	return reply(ctx, f, "Notes", seen.Ref, func() []drivers.Note { return f.notesOf(f.find(seen.Ref)) })
}

func (f *Fake) notesOf(sb *drivers.Sandbox) []drivers.Note {
	if sb == nil {
		return nil
	}
	notes := slices.Clone(f.notes[sb.NativeID])
	for i := range notes {
		notes[i].Name = sb.Name
	}
	return notes
}

// EditNotes implements [drivers.Noter].
func (f *Fake) EditNotes(ctx context.Context, seen drivers.Sandbox, add []drivers.Note, remove []string) error {
	return f.call(ctx, "EditNotes", seen.Ref, func() error {
		sb := f.find(seen.Ref)
		if sb == nil {
			return errNoSandbox
		}
		if f.notes == nil {
			f.notes = map[string][]drivers.Note{}
		}
		removed := func(n drivers.Note) bool { return slices.Contains(remove, n.ID) }
		f.notes[sb.NativeID] = slices.DeleteFunc(slices.Concat(f.notes[sb.NativeID], add), removed)
		if slices.ContainsFunc(add, func(n drivers.Note) bool { return strings.HasPrefix(n.ID, drivers.Announced) }) {
			f.announce(sb.Ref)
		}
		return nil
	})
}
