package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func (d *driver) Freeze(ctx context.Context, sb drivers.Sandbox) error {
	unlock, err := d.lock(ctx, sb.Ref)
	if err != nil {
		return err
	}
	defer unlock()
	def, found, err := d.find(sb.Ref)
	if err != nil || !found {
		return drivers.NoEffect(cmp.Or(err, errGone))
	}
	r, err := d.lastRun(def)
	if err != nil {
		return drivers.NoEffect(err)
	}
	if state, err := r.Leader.state(); state == dead {
		return drivers.NoEffect(cmp.Or(err, errors.New("its command is not running")))
	}

	if r.Thawing {
		r.Thawing = false
		_ = writeJSON(d.runPath(def), r) // A full disk must not prevent a freeze.
	}
	s := &stop{store: d.store, def: def, run: r}
	var st status
	err = poll(ctx, func() (bool, error) {
		_, err := s.halt()
		if err == nil {
			st, err = d.status(def, readTable)
		}
		return st.phase != schema.Running, err
	})
	switch {
	case err != nil && errors.Is(err, ctx.Err()):
		return fmt.Errorf("it has not frozen (%s): %w", st.detail, err)
	case err == nil && st.lost:
		return errKeeperLost
	case err == nil && st.phase == schema.Failed:
		return errors.New(st.detail)
	}
	return err
}

// thaw sends SIGCONT to every process, and to the leader last. It sets run.Thawing on disk while it works. An
// interrupted thaw therefore shows as Failed, and not as Running with half of the processes stopped.
func (s store) thaw(def definition, r run) error {
	c, err := roll{def, r, readTable}.count()
	if err != nil {
		return drivers.NoEffect(err)
	}
	r.Thawing = true
	if err := writeJSON(s.runPath(def), r); err != nil {
		return drivers.NoEffect(err)
	}
	others := slices.DeleteFunc(c.members, func(id processID) bool { return id == r.Leader })
	if err := signalAll(append(others, r.Keeper, r.Leader), syscall.SIGCONT); err != nil {
		return err
	}
	r.Thawing = false
	return writeJSON(s.runPath(def), r)
}
