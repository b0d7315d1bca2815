package reconcile

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// wire is one command's driver and state. It takes time, injects the command's faults,
// and logs what was asked, what landed and what was answered.
type wire struct {
	*world
	run    *simRun
	cancel func()
	counts map[[2]string]int
	killed bool
}

// next returns the fault for a call, and a latency that no other call is likely to share,
// so that the order of events does not depend on the scheduler.
func (w *wire) next(method, box string) (fault, time.Duration) {
	key := [2]string{method, box}
	nth := w.counts[key]
	w.counts[key]++
	latency := time.Millisecond + time.Duration(crc32.ChecksumIEEE(fmt.Append(nil, w.run.serial, key, nth)))%(2*time.Millisecond)
	for _, f := range w.run.faults {
		if f.method == method && (f.nth == nth || f.kind == "down" && f.nth < nth) {
			return f, latency
		}
	}
	return fault{}, latency
}

// strike ends the command if the fault says so. A killed one does nothing more.
func (w *wire) strike(f fault) {
	if f.kind == "killed" || f.kind == "interrupted" {
		w.killed = w.killed || f.kind == "killed"
		w.note(fact{kind: answered, run: w.run, method: f.kind, failed: true})
		w.cancel()
	}
}

// exchange makes one call. Effect runs when the request lands, and fills in the answer.
// A request that has been sent lands even if its sender has given up.
func (w *wire) exchange(ctx context.Context, call fact, effect func(answer *fact, f fault) error) error {
	w.mu.Lock()
	if w.killed || ctx.Err() != nil {
		w.mu.Unlock()
		return drivers.NoEffect(context.Canceled)
	}
	f, latency := w.next(call.method, call.box)
	call.run, call.kind = w.run, requested
	w.note(call)
	w.strike(f)
	w.mu.Unlock()

	out, back, answer, replies := latency, latency, call, make(chan error, 1)
	switch f.kind {
	case "slow request", "late":
		out += f.delay
	case "slow reply":
		back += f.delay
	}
	deliver := func() {
		time.Sleep(out)
		w.mu.Lock()
		before := w.markers()
		err := effect(&answer, f)
		if changesBackEnd(call.method) {
			after := map[string]drivers.Sandbox{call.box: w.fake.Get(call.box)}
			w.note(fact{kind: landed, run: w.run, method: call.method, box: call.box, failed: err != nil, before: before, holds: w.markers(), seen: after})
		}
		w.mu.Unlock()
		time.Sleep(back)
		replies <- err
	}

	err := errInjected
	switch f.kind {
	case "refused", "down":
		time.Sleep(latency)
		err = drivers.NoEffect(err)
	case "hung":
		<-ctx.Done()
	case "late":
		w.inFlight.Go(deliver)
		time.Sleep(latency)
	default:
		w.inFlight.Go(deliver)
		select {
		case <-ctx.Done():
		case reply := <-replies:
			if f.kind != "lost reply" {
				err = reply
			}
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		call = answer
	}
	call.kind, call.failed = answered, err != nil
	w.note(call)
	return err
}

// change is a call whose answer is only whether it worked.
func (w *wire) change(ctx context.Context, method string, sb drivers.Sandbox, do func(context.Context, drivers.Sandbox) error) error {
	return w.exchange(ctx, fact{method: method, box: sb.Name, about: sb}, func(*fact, fault) error { return do(context.Background(), sb) })
}

// through makes a change of phase take the scenario's settling time.
func (w *wire) through(passing schema.Phase, do func(context.Context, drivers.Sandbox) error) func(context.Context, drivers.Sandbox) error {
	return func(ctx context.Context, sb drivers.Sandbox) error {
		from := w.fake.Get(sb.Name)
		err := do(ctx, sb)
		to := w.fake.Get(sb.Name).Phase
		if err != nil || to == from.Phase {
			return err
		}
		w.changes[sb.Name]++
		change := w.changes[sb.Name]
		if w.settling == 0 || from.Phase != schema.Running && from.Phase != schema.Suspended {
			return nil
		}
		w.fake.Change(sb.Name, func(sb *drivers.Sandbox) { sb.Phase = passing })
		w.inFlight.Go(func() {
			time.Sleep(w.settling)
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.changes[sb.Name] == change && w.fake.Get(sb.Name).Phase == passing {
				w.fake.Change(sb.Name, func(sb *drivers.Sandbox) { sb.Phase = to })
			}
		})
		return nil
	}
}

func (w *wire) Info() drivers.Info { return w.fake.Info() }

func (w *wire) Close() error { return nil }

func (w *wire) Watch(ctx context.Context, names []string, changed func(drivers.Ref)) error {
	return w.fake.Watch(ctx, names, changed)
}

func (w *wire) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	var all drivers.Snapshot
	err := w.exchange(ctx, fact{method: "Observe"}, func(answer *fact, f fault) (err error) {
		all, err = w.fake.Observe(context.Background(), names)
		if w.listings = append(w.listings, all); f.kind == "stale" {
			all = w.listings[max(0, len(w.listings)-3)]
		}
		answer.holds, answer.seen = statesOf(all.Markers), map[string]drivers.Sandbox{}
		for _, name := range simBoxes {
			answer.seen[string(name)] = drivers.Sandbox{Phase: schema.Missing}
		}
		for _, sb := range all.Sandboxes {
			answer.seen[sb.Name] = sb
		}
		return err
	})
	if err != nil {
		return drivers.Snapshot{}, err
	}
	return drivers.Snapshot{Sandboxes: slices.Clone(all.Sandboxes), Markers: slices.Clone(all.Markers)}, nil
}

func (w *wire) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	var sb drivers.Sandbox
	err := w.exchange(ctx, fact{method: "Inspect", box: ref.Name}, func(answer *fact, _ fault) (err error) {
		sb, err = w.fake.Inspect(context.Background(), ref)
		answer.seen = map[string]drivers.Sandbox{ref.Name: sb}
		return err
	})
	if err != nil {
		return drivers.Sandbox{}, err
	}
	return sb, nil
}

func (w *wire) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	var records []schema.Record
	err := w.exchange(ctx, fact{method: "Markers", box: sb.Name}, func(answer *fact, _ fault) (err error) {
		records, err = w.fake.Markers(context.Background(), sb)
		// Like a real driver, it leaves out other sandboxes' records.
		records = slices.DeleteFunc(records, func(r schema.Record) bool { return r.Name != sb.Name })
		answer.holds = statesOf(records)
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

func (w *wire) Mark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	return w.exchange(ctx, fact{method: "Mark", box: sb.Name, holds: statesOf(records)}, func(*fact, fault) error {
		return w.fake.Mark(context.Background(), sb, records)
	})
}

func (w *wire) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	suspend := func(ctx context.Context, sb drivers.Sandbox) error { return w.fake.Suspend(ctx, sb, grace) }
	if grace > 0 {
		suspend = w.through(schema.Stopping, suspend)
	}
	return w.change(ctx, "Suspend", sb, suspend)
}

func (w *wire) Resume(ctx context.Context, sb drivers.Sandbox) error {
	return w.change(ctx, "Resume", sb, w.through(schema.Starting, w.fake.Resume))
}

func (w *wire) Delete(ctx context.Context, sb drivers.Sandbox) error {
	return w.change(ctx, "Delete", sb, w.fake.Delete)
}

func (w *wire) Freeze(ctx context.Context, sb drivers.Sandbox) error {
	return w.change(ctx, "Freeze", sb, w.fake.Freeze)
}

func (w *wire) DisarmRevival(ctx context.Context, sb drivers.Sandbox) error {
	return w.change(ctx, "DisarmRevival", sb, w.fake.DisarmRevival)
}

func (w *wire) DisarmDisposal(ctx context.Context, sb drivers.Sandbox) error {
	return w.change(ctx, "DisarmDisposal", sb, w.fake.DisarmDisposal)
}

func (w *wire) Read(ctx context.Context, do func(*state.Tx) error) error {
	return w.run.host.state.Read(ctx, do)
}

func (w *wire) Lock(ctx context.Context, endpoint, name string) (state.Lock, error) {
	return w.run.host.state.Lock(ctx, endpoint, name)
}

// Write logs all that the state has after each transaction.
func (w *wire) Write(ctx context.Context, do func(*state.Tx) error) error {
	time.Sleep(time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	f, _ := w.next("Write", "")
	if w.strike(f); w.killed || f.kind == "refused" || f.kind == "down" {
		w.note(fact{kind: answered, run: w.run, method: "Write", failed: true})
		return errInjected
	}
	after := fact{kind: wrote, run: w.run}
	err := w.run.host.state.Write(ctx, func(tx *state.Tx) error {
		if err := do(tx); err != nil {
			return err
		}
		rows, holdsErr := tx.Holds()
		intents, intentsErr := tx.Intents(w.Info().Endpoint)
		var records []schema.Record
		for _, row := range rows {
			records = append(records, row.Record)
		}
		after.holds, after.intents = statesOf(records), intents
		return errors.Join(holdsErr, intentsErr)
	})
	if err != nil {
		return err
	}
	if w.note(after); f.kind == "lost reply" {
		w.note(fact{kind: answered, run: w.run, method: "Write", failed: true})
		return errInjected
	}
	return nil
}

// report logs what a command says, unless it was killed before it could.
func (w *wire) report(kind factKind, report *Report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.killed {
		w.note(fact{kind: kind, run: w.run, report: report})
	}
}
