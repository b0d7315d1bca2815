package process

import (
	"context"
	"slices"
	"sync"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/local"
)

var _ drivers.Tracer = (*driver)(nil)

// Trace finds a process among those that a stop of the sandbox would end.
func (d *driver) Trace(ctx context.Context, clue drivers.Clue, _ []string) (found []drivers.Ref, _ error) {
	if clue.PID == 0 {
		return nil, nil
	}
	defs, err := d.all()
	if err != nil {
		return nil, err
	}
	pid, scan := local.ProcessOf(clue.PID), sync.OnceValues(readTable)
	for _, def := range defs {
		last, err := d.lastRun(def)
		if err != nil {
			continue // One sandbox's broken record must not hide the others.
		}
		c, err := roll{def, last, scan}.count()
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(c.members, func(member processID) bool { return member.PID == pid }) {
			found = append(found, def.ref())
		}
	}
	return found, ctx.Err()
}
