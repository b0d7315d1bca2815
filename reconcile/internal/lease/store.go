package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/notes"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/schema"
)

// extend stores a lease that ends later than the ones that the sandbox is known to have.
func extend(ctx context.Context, b *backend.Backend, f *rules.Facts, terms Terms, end, now time.Time) error {
	if f.Seen.Phase == schema.Missing { // The rules allow a lease on a Missing sandbox only if the driver can create it.
		creator, _ := drivers.As[drivers.Creator](b.Driver)
		if err := b.Call(ctx, func(ctx context.Context) error { return creator.Create(ctx, f.Declared) }); err != nil {
			return fmt.Errorf("it could not be created: %w", err)
		}
		if err := look(ctx, b, f); err != nil {
			return err
		}
	}
	note := notes.Lease(schema.Lease{Until: end, Holder: terms.Holder, Reason: terms.Reason}, now)
	if err := replace(ctx, b, f, note, f.Notes.Spent(now, end)); err != nil {
		return fmt.Errorf("its lease could not be stored: %w", err)
	}
	return nil
}

// keepAlive renews the party's leases until ctx ends. It runs during a start, so that the members
// which start first do not become idle while the others are still starting.
func (t Taker) keepAlive(ctx context.Context, b *backend.Backend, p party) {
	for p.length > 0 && wait.For(ctx, p.length/3) == nil {
		now := t.Request().Now
		for f, end := range ends([]party{p}, t.Terms, now) {
			_ = extend(ctx, b, f, t.Terms, end, now) // The leases are checked once the start is over.
		}
	}
}

func replace(ctx context.Context, b *backend.Backend, f *rules.Facts, note drivers.Note, old []string) error {
	err := b.EditNotes(ctx, f.Seen, []drivers.Note{note}, old)
	if err == nil {
		f.Notes = f.Notes.Edited(note, old)
	}
	return err
}

func readNotes(ctx context.Context, b *backend.Backend, f *rules.Facts) error {
	board, err := b.Notes(ctx, f.Seen)
	if err != nil {
		return fmt.Errorf("its lease cannot be read: %w", err)
	}
	f.Notes = board
	return nil
}

// look inspects the sandbox again. It fails if another sandbox has taken the name, because the
// rules allowed the lease only for the original.
func look(ctx context.Context, b *backend.Backend, f *rules.Facts) error {
	sb, err := b.Follow(ctx, f.Seen.Ref)
	if err == nil && !f.Creatable && sb.NativeID != f.Seen.NativeID {
		return errors.New("it was recreated while it was being leased; try again")
	}
	f.See(sb)
	return err
}
