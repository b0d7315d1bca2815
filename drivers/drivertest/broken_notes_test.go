package drivertest_test

import (
	"context"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
)

// meddling does something more before each edit of the notes.
type meddling struct {
	*drivertest.Fake
	meddle func(f *drivertest.Fake, sb drivers.Sandbox, add []drivers.Note)
}

func (m meddling) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	m.meddle(m.Fake, sb, add)
	return m.Fake.EditNotes(ctx, sb, add, remove)
}

func trimText(_ *drivertest.Fake, _ drivers.Sandbox, add []drivers.Note) {
	for i := range add {
		add[i].Text = strings.TrimSpace(add[i].Text)
	}
}

func moveVersion(f *drivertest.Fake, sb drivers.Sandbox, _ []drivers.Note) {
	f.Change(sb.Name, func(sb *drivers.Sandbox) { sb.Version += "+" })
}

func reportEveryEdit(f *drivertest.Fake, sb drivers.Sandbox, _ []drivers.Note) {
	f.Change(sb.Name, func(*drivers.Sandbox) {})
}

// overwriting keeps only the notes of the last writer.
type overwriting struct{ *drivertest.Fake }

func (o overwriting) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	others, _ := o.Notes(ctx, sb)
	for _, note := range others {
		remove = append(remove, note.ID)
	}
	return o.Fake.EditNotes(ctx, sb, add, remove)
}

// clinging still has a note after its sandbox was deleted.
type clinging struct{ *drivertest.Fake }

func (clinging) Notes(_ context.Context, sb drivers.Sandbox) ([]drivers.Note, error) {
	return []drivers.Note{{Name: sb.Name, ID: "old", Text: "x"}}, nil
}

// sweeping tidies every note away.
type sweeping struct{ *drivertest.Fake }

func (s sweeping) Tidy(ctx context.Context) error {
	all, err := s.Observe(ctx, nil)
	for _, note := range all.Notes {
		_ = s.EditNotes(ctx, s.Get(note.Name), nil, []string{note.ID})
	}
	return err
}

// stoppedClock gives every start the same time.
func stoppedClock() *drivertest.Fake {
	first := time.Now()
	return &drivertest.Fake{Now: func() time.Time { return first }}
}

// timeless tells no time of a start.
type timeless struct{ *drivertest.Fake }

func (t timeless) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	sb, err := t.Fake.Inspect(ctx, ref)
	sb.StartedAt = time.Time{}
	return sb, err
}
