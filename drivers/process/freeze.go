package process

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/sandhold/sandhold/drivers"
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

	// The leader goes first: inside vfork, it cannot stop until its child has moved on.
	if err := r.Leader.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	err = poll(ctx, func() (bool, error) {
		state, err := r.Leader.state()
		return state != active, err
	})
	if err != nil {
		return err
	}
	_, err = (&stop{store: d.store, def: def, run: r}).freeze()
	return err
}

// thaw continues the leader last, so that a thaw cut short still reads as Paused.
func thaw(def definition, r run) error {
	t, err := readTable()
	if err != nil {
		return drivers.NoEffect(err)
	}
	others := slices.DeleteFunc(t.census(def.Token, r).members, func(id processID) bool { return id == r.Leader })
	return signalAll(append(others, r.Leader), syscall.SIGCONT)
}
