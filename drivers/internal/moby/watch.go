package moby

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"
	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/drivers"
)

// Watch implements [drivers.Watcher].
func (d *Driver) Watch(ctx context.Context, _ []string, changed func(drivers.Ref)) error {
	return d.WatchExcept(ctx, func(events.Message) bool { return false }, changed)
}

// WatchExcept is Watch, but silent about the events that ignore picks.
func (d *Driver) WatchExcept(ctx context.Context, ignore func(events.Message) bool, changed func(drivers.Ref)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An engine answers before it subscribes. Asking for everything since now, by its own
	// clock, closes that gap.
	info, err := Call(ctx, d, func(c *client.Client) (system.Info, error) { return c.Info(ctx) })
	if err != nil {
		return err
	}
	messages, failed := d.client.Events(ctx, events.ListOptions{
		Since:   info.SystemTime,
		Filters: filters.NewArgs(filters.Arg("type", "container"), filters.Arg("type", "volume")),
	})
	listed, slots := make(chan drivers.Ref), semaphore.NewWeighted(inspections)
	changed(drivers.Ref{})
	for {
		select {
		case message := <-messages:
			ref, matters := subject(message)
			if !matters || ignore(message) {
				continue
			}
			changed(ref)
			if comesEarly(message) {
				go d.sendOnceListed(ctx, ref, slots, listed)
			}
		case ref := <-listed:
			changed(ref)
		case err := <-failed:
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return fmt.Errorf("%s at %s ended its stream of events", d.product.Name, d.endpoint)
			}
			return d.explain(err)
		}
	}
}

// comesEarly reports whether Docker may send the event before its list shows the change.
// 20.10 does so for all of these, and 28 still does for the last two.
func comesEarly(m events.Message) bool {
	return m.Action == events.ActionDie || m.Action == events.ActionPause || m.Action == events.ActionUnPause
}

// sendOnceListed inspects the container, only in order to wait. Docker keeps a container
// locked until its list is up to date, and an inspection needs that lock.
func (d *Driver) sendOnceListed(ctx context.Context, ref drivers.Ref, slots *semaphore.Weighted, listed chan<- drivers.Ref) {
	if slots.Acquire(ctx, 1) != nil {
		return
	}
	_, _ = d.Resolve(ctx, ref.NativeID) // If it has been removed, that is a change too.
	slots.Release(1)
	select {
	case listed <- ref:
	case <-ctx.Done():
	}
}

// subject returns whom an event concerns, if it can change a phase, a policy or a marker.
func subject(m events.Message) (ref drivers.Ref, matters bool) {
	name := m.Actor.Attributes["name"]
	if m.Type == events.VolumeEventType {
		// Docker has the volume's name as the ID, and Podman as an attribute.
		ours := strings.HasPrefix(m.Actor.ID, markerPrefix) || strings.HasPrefix(name, markerPrefix)
		return drivers.Ref{}, ours || m.Action == events.ActionPrune
	}
	switch m.Action {
	case "create", "start", "restart", "restore", "pause", "unpause", "kill", "stop", "die", "died", "cleanup",
		"update", "destroy", "remove":
		return drivers.Ref{Name: name, NativeID: m.Actor.ID}, true
	case "rename", "prune":
		return drivers.Ref{}, true
	default:
		return drivers.Ref{}, false
	}
}
