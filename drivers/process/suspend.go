package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	// stopLockWait is how long a stop waits for the sandbox's lock before going without.
	stopLockWait = 2 * time.Second
	// chaseTime is how long one step of a stop keeps signalling processes that keep forking.
	chaseTime = 200 * time.Millisecond
)

func (d *driver) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	if err := ctx.Err(); err != nil {
		return drivers.NoEffect(err)
	}
	def, found, err := d.find(sb.Ref)
	if err != nil || !found {
		return drivers.NoEffect(err)
	}
	s := &stop{store: d.store, def: def}
	if grace > 0 {
		if err := s.ask(ctx, grace); err != nil {
			return err
		}
	}
	return s.kill(ctx, s.locked)
}

// stop ends one run. It locks the sandbox only while it sends signals, so that a long grace period delays
// neither the writing of a marker nor another command's kill.
type stop struct {
	store
	def definition
	// run is the run to end, as the stop's first step found it.
	run     run
	started bool
}

// step is a part of a stop, which reports whether the stop is complete.
type step func() (done bool, err error)

// locked runs a step under the sandbox's lock, so that no start runs at the same time. If the lock is stuck
// or its file cannot be written, the step runs without it, because stopping matters more.
func (s *stop) locked(ctx context.Context, do step) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, stopLockWait)
	defer cancel()
	if unlock, err := s.lock(ctx, s.def.ref()); err == nil {
		defer unlock()
	}
	return do()
}

// superseded reports whether someone else has ended the run and begun another.
func (s *stop) superseded() (bool, error) {
	latest, err := s.lastRun(s.def)
	if !s.started {
		s.run, s.started = latest, true
	}
	return latest.Leader.PID != 0 && latest.Leader != s.run.Leader, err
}

// ask sends SIGTERM to every process and waits for them to exit. It does nothing if the sandbox is frozen.
func (s *stop) ask(ctx context.Context, grace time.Duration) error {
	var asked []processID
	_, err := s.locked(ctx, func() (_ bool, err error) {
		if s.run, err = s.lastRun(s.def); err != nil {
			return false, err
		}
		s.started = true
		if state, err := s.run.Leader.state(); state == stopped || err != nil {
			return false, err
		}
		c, err := s.census(func(processID) {})
		asked = c.members
		// Errors are ignored here. The kill that follows reports any process that cannot be signalled.
		_ = signalAll(asked, syscall.SIGTERM)
		_ = s.wakeKeeper()
		return false, err
	})
	if err != nil || len(asked) == 0 {
		return err
	}

	period, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_ = poll(period, func() (bool, error) { // However the wait ends, the kill comes next.
		asked = slices.DeleteFunc(asked, func(id processID) bool {
			state, _ := id.state()
			return state == dead
		})
		if len(asked) > 0 {
			return false, nil
		}
		st, err := s.status(s.def, readTable)
		return st.phase != schema.Failed || st.beyondReach(), err
	})
	return ctx.Err()
}

// kill ends every process, and returns once the sandbox reads as Suspended.
func (s *stop) kill(ctx context.Context, guard func(context.Context, step) (bool, error)) error {
	var left string
	round := func() (bool, error) {
		if over, err := s.superseded(); over || err != nil {
			return over, err
		}
		// Freeze the processes first, so that none can escape by forking or react to the death of another.
		members, haltErr := s.halt()
		killErr := signalAll(members, syscall.SIGKILL)
		wakeErr := s.wakeKeeper()
		if err := cmp.Or(killErr, haltErr, wakeErr); err != nil {
			return false, err
		}
		st, err := s.status(s.def, readTable)
		left = st.detail
		switch {
		case err == nil && st.beyondReach():
			return false, errKeeperLost
		case err != nil || st.phase != schema.Suspended:
			return false, err
		}
		return true, ignoreAbsent(os.Remove(s.runPath(s.def)))
	}
	err := poll(ctx, func() (bool, error) { return guard(ctx, round) })
	if err != nil && errors.Is(err, ctx.Err()) {
		return fmt.Errorf("it has not stopped (%s): %w", left, err)
	}
	return err
}

// wakeKeeper continues the keeper, which would never exit if someone had stopped it.
func (s *stop) wakeKeeper() error { return s.run.Keeper.signal(syscall.SIGCONT) }

// halt sends SIGSTOP to every member, and returns the members. It repeats that until two rounds find the same
// processes, or until chaseTime has passed.
func (s *stop) halt() ([]processID, error) {
	var previous census
	for began := time.Now(); ; {
		var refusal error
		c, err := s.census(func(id processID) { refusal = cmp.Or(id.signal(syscall.SIGSTOP), refusal) })
		if err != nil {
			return previous.members, err
		}
		if c.equal(previous) || time.Since(began) > chaseTime {
			return c.members, refusal
		}
		previous = c
	}
}

// census finds the run's processes. If there is no keeper, it also writes them to run.json. Otherwise a
// process that is known only through its parent would be lost when that parent exits.
func (s *stop) census(found func(processID)) (census, error) {
	c, err := roll{s.def, s.run, readTable}.call(found)
	if err != nil {
		return c, err
	}
	if keeperState, _ := s.run.Keeper.state(); keeperState != dead {
		return c, nil
	}
	if len(c.members) > 0 && !slices.Equal(c.members, s.run.Seen) {
		s.run.Seen = c.members
		if s.run.Leader.PID != 0 {
			_ = writeJSON(s.runPath(s.def), s.run) // A full disk must not prevent a stop.
		}
	}
	return c, nil
}
