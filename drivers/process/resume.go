package process

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func (d *driver) Resume(ctx context.Context, sb drivers.Sandbox) error {
	def, unlock, err := d.claim(ctx, sb)
	if err != nil {
		return err
	}
	defer unlock()
	st, err := d.status(def, readTable)
	if err != nil {
		return drivers.NoEffect(err)
	}
	switch st.phase {
	case schema.Running:
		return nil
	case schema.Paused:
		return d.thaw(def, st.run)
	case schema.Suspended:
		return d.start(ctx, def)
	default:
		return drivers.NoEffect(fmt.Errorf("suspend it first: %s", st.detail))
	}
}

func (d *driver) start(ctx context.Context, def definition) error {
	if err := d.provideWorkdir(def); err != nil {
		return drivers.NoEffect(err)
	}
	g, err := d.spawn(ctx, def)
	if err != nil {
		return drivers.NoEffect(fmt.Errorf("starting %q in %s: %w", def.Command[0], def.Workdir, err))
	}
	defer g.close()
	if err := d.recordStart(def, g); err != nil {
		g.abandon(ctx)
		return drivers.NoEffect(err)
	}
	exitStatus, err := g.open(ctx)
	if exitStatus == "" {
		go func() { _ = g.child.Wait() }() // Otherwise a long-running watcher would gather zombies.
		return err
	}
	g.abandon(ctx)
	cause := "it is not executable"
	if exitStatus == "127" {
		cause = "it or its interpreter was not found"
	}
	return drivers.NoEffect(errors.Join(
		fmt.Errorf("cannot run %q: %s; check the sandbox's command, and PATH", def.Command[0], cause),
		os.Remove(d.runPath(def)),
	))
}

func (s store) recordStart(def definition, g *gate) error {
	boot, bootErr := bootID()
	leader, leaderErr := readProcess(g.pid)
	child, childErr := readProcess(g.child.Process.Pid)
	if err := errors.Join(bootErr, leaderErr, childErr); err != nil {
		return err
	}
	r := run{Boot: boot, Init: initStart(), Leader: leader.processID}
	if hasKeepers {
		r.Keeper = child.processID
	}
	return writeJSON(s.runPath(def), r)
}
