package backend

import (
	"context"
	"errors"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/notes"
)

// Notes reads the sandbox's notes afresh. An engine that keeps no notes has none.
func (b *Backend) Notes(ctx context.Context, sb drivers.Sandbox) (notes.Board, error) {
	noter, ok := drivers.As[drivers.Noter](b.Driver)
	if !ok {
		return nil, nil
	}
	all, err := Ask(ctx, b, func(ctx context.Context) ([]drivers.Note, error) { return noter.Notes(ctx, sb) })
	return notes.Read(all...), err
}

// EditNotes adds notes, and then removes others.
func (b *Backend) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	noter, ok := drivers.As[drivers.Noter](b.Driver)
	if !ok {
		return drivers.NoEffect(errors.New("its engine keeps no notes"))
	}
	return b.Call(ctx, func(ctx context.Context) error { return noter.EditNotes(ctx, sb, add, remove) })
}

// Boards sorts the notes of a listing by the names of their sandboxes.
func Boards(all []drivers.Note) map[string]notes.Board {
	boards := map[string]notes.Board{}
	for _, note := range all {
		boards[note.Name] = append(boards[note.Name], notes.Read(note)...)
	}
	return boards
}
