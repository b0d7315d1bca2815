package moby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/notes"
)

// Watch implements [drivers.Watcher].
func (d *Driver) Watch(ctx context.Context, _ []string, changed func(drivers.Ref)) error {
	return d.WatchExcept(ctx, func(events.Message) bool { return false }, changed)
}

// WatchExcept is like Watch, but skips the events for which ignore returns true.
func (d *Driver) WatchExcept(ctx context.Context, ignore func(events.Message) bool, changed func(drivers.Ref)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var messages <-chan events.Message
	var failed <-chan error
	err := d.Do(ctx, func(c *client.Client) error {
		// An engine answers the request before it starts to collect events. To miss none, ask
		// for all events since now, by the engine's own clock.
		info, err := c.Info(ctx)
		if err != nil {
			return err
		}
		messages, failed = c.Events(ctx, events.ListOptions{
			Since:   info.SystemTime,
			Filters: filters.NewArgs(filters.Arg("type", "container"), filters.Arg("type", "volume")),
		})
		return nil
	})
	if err != nil {
		return err
	}
	listed, slots := make(chan drivers.Ref), semaphore.NewWeighted(inspections)
	checked, known := make(chan Container), results{}
	changed(drivers.Ref{})
	for {
		select {
		case message := <-messages:
			if isCheck(message) {
				go d.sendHealth(ctx, message.Actor.ID, slots, checked)
				continue
			}
			ref, matters := subject(message)
			if !matters || ignore(message) {
				continue
			}
			delete(known, ref.NativeID)
			changed(ref)
			if comesEarly(message) {
				go d.sendOnceListed(ctx, ref, slots, listed)
			}
		case ref := <-listed:
			changed(ref)
		case c := <-checked:
			if known.update(c) {
				changed(c.Ref)
			}
		case err := <-failed:
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return fmt.Errorf("%s at %s ended its stream of events", d.product.Name, d.endpoint)
			}
			return d.explain(err)
		}
	}
}

// comesEarly reports whether Docker may send the event before its list shows the change. Docker 20.10
// does so for all three of these events, and Docker 28 still does for the last two.
func comesEarly(m events.Message) bool {
	return m.Action == events.ActionDie || m.Action == events.ActionPause || m.Action == events.ActionUnPause
}

// sendOnceListed inspects the container, only in order to wait. Docker keeps a container
// locked until its list is up to date, and an inspection needs that lock.
func (d *Driver) sendOnceListed(ctx context.Context, ref drivers.Ref, slots *semaphore.Weighted, listed chan<- drivers.Ref) {
	_, _ = d.resolveInTurn(ctx, ref.NativeID, slots) // If it has been removed, that is a change too.
	send(ctx, listed, ref)
}

func (d *Driver) resolveInTurn(ctx context.Context, id string, slots *semaphore.Weighted) (Container, error) {
	if err := slots.Acquire(ctx, 1); err != nil {
		return Container{}, err
	}
	defer slots.Release(1)
	return d.Resolve(ctx, id)
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

// subject returns the container that an event concerns. An event matters if it can change a phase, a
// restart policy, health or a marker, or if it adds a note that watchers must hear of.
func subject(m events.Message) (ref drivers.Ref, matters bool) {
	name := m.Actor.Attributes["name"]
	if m.Type == events.VolumeEventType {
		// Docker has the volume's name as the ID, and Podman as an attribute.
		volume := cmp.Or(name, m.Actor.ID)
		if note, ok := noteIn(volume); ok {
			return drivers.Ref{Name: note.Name}, m.Action == events.ActionCreate && notes.IsAnnounced(note.ID)
		}
		return drivers.Ref{}, strings.HasPrefix(volume, markerPrefix) || m.Action == events.ActionPrune
	}
	switch m.Action {
	case "create", "start", "restart", "restore", "pause", "unpause", "kill", "stop", "die", "died", "cleanup",
		"update", "destroy", "remove", events.ActionHealthStatusHealthy, events.ActionHealthStatusUnhealthy:
		return drivers.Ref{Name: name, NativeID: m.Actor.ID}, true
	case "rename", "prune":
		return drivers.Ref{}, true
	default:
		return drivers.Ref{}, false
	}
}
