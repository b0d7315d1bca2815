package libvirt

import (
	"context"
	"fmt"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
)

func (d *driver) Watch(ctx context.Context, _ []string, changed func(drivers.Ref)) error {
	c, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	lifecycle, err := c.subscribe(ctx, virt.DomainEventIDLifecycle)
	if err != nil {
		return d.explain(err)
	}
	defer drain(lifecycle)
	metadata, err := c.subscribe(ctx, virt.DomainEventIDMetadataChange)
	if err != nil {
		return d.explain(err)
	}
	defer drain(metadata)

	changed(drivers.Ref{})
	for {
		var event any
		select {
		case event = <-lifecycle:
		case event = <-metadata:
		case <-c.Disconnected():
		case <-ctx.Done():
		}
		switch event := event.(type) {
		case *virt.DomainEventCallbackLifecycleMsg:
			changed(refOf(event.Msg.Dom))
		case *virt.DomainEventCallbackMetadataChangeMsg:
			if len(event.Nsuri) == 0 || !strings.HasPrefix(event.Nsuri[0], noteNamespace) {
				changed(refOf(event.Dom))
			}
		default:
			if err := ctx.Err(); err != nil {
				return err
			}
			return fmt.Errorf("libvirt at %s closed the event stream", d.endpoint)
		}
	}
}

func (c *connection) subscribe(ctx context.Context, id virt.DomainEventID) (<-chan any, error) {
	return await(ctx, func() (<-chan any, error) { return c.SubscribeEvents(ctx, id, nil) }, drain)
}

// drain reads the remaining events. The library's goroutine ends only after its last event has been read.
func drain(events <-chan any) {
	go func() {
		for range events {
		}
	}()
}
