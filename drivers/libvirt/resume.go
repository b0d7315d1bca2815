package libvirt

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// autostartNamespace is in the definition of a domain whose autostart sandhold switched off.
const autostartNamespace = "https://sandhold.github.io/autostart"

// hadAutostart reports whether sandhold switched off this domain's autostart. The element has the domain's
// UUID, so that a copy of the domain does not get autostart. An older sandhold wrote "on" instead.
func (dom domain) hadAutostart() bool {
	return slices.ContainsFunc(dom.config.Metadata.Elements, func(e element) bool {
		return e.XMLName.Space == autostartNamespace && (e.Text == "on" || e.Text == refOf(dom.Domain).NativeID)
	})
}

func (d *driver) Resume(ctx context.Context, sb drivers.Sandbox) error {
	return d.command(ctx, func(c *connection) error {
		dom, now, err := c.inspect(sb.Ref)
		switch {
		case err != nil:
			return drivers.NoEffect(err)
		case now.Version != sb.Version:
			return drivers.ErrStale
		case now.Phase != schema.Suspended && now.Phase != schema.Paused && now.Phase != schema.Starting && now.Phase != schema.Running:
			return drivers.NoEffect(fmt.Errorf("it is %s (%s), and has to be off before it can start", now.Phase, now.Detail))
		}

		// Finish any interrupted Mark. Otherwise an older guard would refuse to start a released copy.
		if err := c.mark(dom.Domain, dom.descriptions, nil); err != nil {
			return err
		}
		rearm := dom.hadAutostart() && now.Transient == ""
		if rearm {
			if err := c.rearm(dom.Domain); err != nil {
				return err
			}
		}
		refusal := c.wake(dom, now.Phase)
		if refusal == nil && now.Phase != schema.Running {
			_ = c.storeStart(now.Ref) // The domain runs even if this fails, and Diff then asks for the start time again.
		}
		if _, answered := errors.AsType[virt.Error](refusal); !answered {
			return refusal
		}
		return c.afterRefusal(dom, refusal, rearm)
	})
}

func (c *connection) wake(dom domain, phase schema.Phase) error {
	switch {
	case phase == schema.Suspended:
		if err := c.DomainCreate(dom.Domain); err != nil {
			return err
		}
		// A guest that was saved while paused comes back paused.
		if st, err := c.state(dom.Domain); err != nil || st.DomainState != virt.DomainPaused {
			return err
		}
	case phase != schema.Paused:
		return nil
	case dom.state.DomainState == virt.DomainPmsuspended:
		return c.DomainPmWakeup(dom.Domain, 0)
	}
	return c.DomainResume(dom.Domain)
}

// afterRefusal handles a start that libvirt refused. It switches autostart off again, and reports no effect
// if the domain's state has not changed.
func (c *connection) afterRefusal(dom domain, refusal error, rearmed bool) error {
	st, err := c.state(dom.Domain)
	if phase, _ := st.phase(); phase == schema.Starting || phase == schema.Running {
		return nil // Another client was quicker.
	}
	if words, vetoed := veto(refusal); vetoed {
		refusal = fmt.Errorf("libvirt's guard refused the start: %s", words)
	}
	if err == nil && rearmed {
		err = c.disarm(dom.Domain)
	}
	if err != nil || st.DomainState != dom.state.DomainState {
		return errors.Join(refusal, err)
	}
	return drivers.NoEffect(refusal)
}

func (d *driver) DisarmRevival(ctx context.Context, sb drivers.Sandbox) error {
	return d.command(ctx, func(c *connection) error {
		dom, err := c.lookup(sb.Ref)
		if err != nil {
			return drivers.NoEffect(err)
		}
		if autostart, err := c.DomainGetAutostart(dom); err != nil || autostart == 0 {
			return drivers.NoEffect(err)
		}
		return c.disarm(dom)
	})
}

// DisarmDisposal has nothing to do, because libvirt never deletes a defined domain on its own.
func (d *driver) DisarmDisposal(context.Context, drivers.Sandbox) error { return nil }

// disarm switches autostart off. Both disarm and rearm order their steps so that a crash between them leaves
// autostart on, and the setting is never lost.
func (c *connection) disarm(dom virt.Domain) error {
	saved := element{XMLName: xml.Name{Space: autostartNamespace, Local: "autostart"}, Text: refOf(dom).NativeID}
	if err := c.setElement(dom, saved, virt.DomainAffectConfig); err != nil {
		return err
	}
	return c.DomainSetAutostart(dom, 0)
}

func (c *connection) rearm(dom virt.Domain) error {
	if err := c.DomainSetAutostart(dom, 1); err != nil {
		return err
	}
	return c.removeElement(dom, autostartNamespace, virt.DomainAffectConfig)
}
