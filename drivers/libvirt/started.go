package libvirt

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// startNamespace is the namespace of the element that stores a running domain's [start].
const startNamespace = "https://sandhold.github.io/started"

// start is when sandhold started a domain, or first saw it run. libvirt does not report that time.
//
// Saved memory and snapshots can carry the element into a later run, so ID and Reason say which run it
// belongs to. The ID alone is not enough, because a daemon that restarts may give out the same ID again.
type start struct {
	At time.Time `json:"at"`
	ID int32     `json:"id"`
	// Reason is libvirt's reason why the domain is running, such as that it was booted or restored.
	Reason int32 `json:"reason"`
}

// startedAt is zero unless a start was stored during this run.
func (dom domain) startedAt() time.Time {
	for _, e := range dom.live.Metadata.Elements {
		var stored start
		if e.XMLName.Space != startNamespace || json.Unmarshal([]byte(e.Text), &stored) != nil {
			continue
		}
		// The element gets into a definition when someone defines a domain from its running XML.
		defined := !dom.transient && slices.Contains(dom.config.Metadata.Elements, e)
		// While libvirt pauses a domain for a moment, the reason is that of the pause.
		otherReason := dom.state.DomainState == virt.DomainRunning && dom.state.reason != stored.Reason
		if stored.ID == dom.ID && !otherReason && !defined {
			return stored.At
		}
	}
	return time.Time{}
}

// storeStart records the current time as the start of the domain's run.
func (c *connection) storeStart(ref drivers.Ref) error {
	dom, err := c.lookup(ref)
	if err != nil {
		return err
	}
	st, err := c.state(dom)
	if err != nil {
		return err
	}
	text, err := json.Marshal(start{At: time.Now().UTC(), ID: dom.ID, Reason: st.reason})
	if err != nil {
		return err
	}
	return c.setElement(dom, element{XMLName: xml.Name{Space: startNamespace, Local: "started"}, Text: string(text)}, virt.DomainAffectLive)
}

func lacksStart(sb drivers.Sandbox, want schema.Sandbox) bool {
	return want.IdleAfter > 0 && sb.Phase == schema.Running && sb.StartedAt.IsZero()
}

// Diff reports a domain that needs a start time because another client started it. This driver stores no
// setting from the files.
func (d *driver) Diff(sb drivers.Sandbox, want schema.Sandbox) drivers.Difference {
	if !lacksStart(sb, want) {
		return drivers.Difference{}
	}
	return drivers.Difference{Summary: "note that it is running, so that idleAfter can count"}
}

func (d *driver) Configure(ctx context.Context, sb drivers.Sandbox, want schema.Sandbox) error {
	return d.command(ctx, func(c *connection) error {
		_, now, err := c.inspect(sb.Ref)
		switch {
		case err != nil:
			return drivers.NoEffect(err)
		case now.Version != sb.Version:
			return drivers.ErrStale
		case !lacksStart(now, want):
			return nil
		}
		// This error means that the domain has just stopped.
		return ignore(c.storeStart(now.Ref), virt.ErrOperationInvalid)
	})
}
