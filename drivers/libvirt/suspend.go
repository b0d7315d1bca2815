package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/schema"
)

const (
	wakePoll     = 2 * time.Millisecond
	shutdownPoll = 100 * time.Millisecond
	// pressInterval is how often the power button is pressed again. A guest that is booting misses a press.
	pressInterval = 2 * time.Second
)

func (d *driver) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	return d.command(ctx, func(c *connection) error {
		return ignore(c.suspend(ctx, sb.Ref, grace), virt.ErrNoDomain)
	})
}

func (c *connection) suspend(ctx context.Context, ref drivers.Ref, grace time.Duration) error {
	dom, sb, err := c.inspect(ref)
	switch {
	case err != nil:
		return drivers.NoEffect(err)
	case sb.Phase == schema.Suspended:
		return nil
	case sb.Transient != "":
		return drivers.NoEffect(fmt.Errorf("a stop would destroy it: %s; make it persistent with virsh define", sb.Transient))
	case sb.Owner != "":
		return drivers.NoEffect(fmt.Errorf("%s manages this domain and would undo a stop: stop the domain in %[1]s", sb.Owner))
	}
	// Copy to the definition any record that only the live description has, or the stop would lose it. The
	// stop goes ahead even if that fails.
	saveErr := c.addElements(dom.Domain, dom.descriptions, dom.live.markerElements())

	if grace > 0 {
		if off, err := c.shutDown(ctx, dom.Domain, grace); off || err != nil {
			return errors.Join(err, saveErr)
		}
		if persistent, err := c.DomainIsPersistent(dom.Domain); err != nil {
			return err
		} else if persistent == 0 {
			return errors.New("someone undefined the domain while it was shutting down, so a stop would now destroy it: make it persistent with virsh define")
		}
	}
	return errors.Join(c.destroy(dom.Domain), saveErr)
}

// shutDown presses the power button until the guest is off, cannot respond, or runs out of time.
func (c *connection) shutDown(ctx context.Context, dom virt.Domain, grace time.Duration) (off bool, err error) {
	expired := time.After(grace)
	var pressed time.Time
	for {
		st, err := c.state(dom)
		if err != nil {
			return false, err
		}
		switch phase, _ := st.phase(); {
		case phase == schema.Suspended:
			return true, nil
		case phase == schema.Paused, phase == schema.Failed:
			return false, nil
		case st.DomainState == virt.DomainRunning && time.Since(pressed) >= pressInterval:
			// Use the power button rather than the guest agent, because the button needs no answer from the
			// guest. If a press fails, the next press or the end of the grace period stops the domain.
			_ = c.DomainShutdownFlags(dom, virt.DomainShutdownAcpiPowerBtn)
			pressed = time.Now()
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-expired:
			return false, nil
		case <-time.After(shutdownPoll):
		}
	}
}

// destroy powers the domain off at once. libvirt answers ErrOperationInvalid if the domain is off already.
func (c *connection) destroy(dom virt.Domain) error {
	return ignore(c.DomainDestroyFlags(dom, virt.DomainDestroyDefault), virt.ErrOperationInvalid)
}

func (d *driver) Freeze(ctx context.Context, sb drivers.Sandbox) error {
	return d.command(ctx, func(c *connection) error {
		dom, err := c.lookup(sb.Ref)
		if err != nil {
			return drivers.NoEffect(err)
		}
		if err := c.rouse(ctx, dom); err != nil {
			return err
		}
		return c.DomainSuspend(dom)
	})
}

// rouse wakes a guest that is asleep, so that it can be frozen. libvirt refuses to freeze a sleeping guest,
// and a guest that is left asleep could wake at an alarm that it has set.
func (c *connection) rouse(ctx context.Context, dom virt.Domain) error {
	for {
		st, err := c.state(dom)
		if err != nil || st.DomainState != virt.DomainPmsuspended {
			return err
		}
		refusal := c.DomainPmWakeup(dom, 0) // A refusal may mean that the guest has just woken, so look again.
		if wait.For(ctx, wakePoll) != nil {
			return fmt.Errorf("the guest is asleep, and has to wake before it can be frozen: %w", cmp.Or(refusal, ctx.Err()))
		}
	}
}
