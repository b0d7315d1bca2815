package process

import (
	"context"
	"errors"
	"os"

	"github.com/sandhold/sandhold/drivers"
)

func (d *driver) Delete(ctx context.Context, sb drivers.Sandbox) error {
	def, unlock, err := d.claim(ctx, sb)
	if errors.Is(err, errGone) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()

	alreadyLocked := func(_ context.Context, do step) (bool, error) { return do() }
	if err := (&stop{store: d.store, def: def}).kill(ctx, alreadyLocked); err != nil {
		return err
	}
	// The sandbox exists until the link of its name is removed, so an interrupted delete can be repeated.
	if err := d.removeWorkdir(ctx, def); err != nil {
		return err
	}
	if err := os.Remove(d.link(def.Name)); err != nil {
		return err
	}
	return os.RemoveAll(d.dir(def.Workdir))
}
