package moby

import (
	"context"
	"fmt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// Veto returns what a guard's judge makes of the markers: a refusal, or "". The archives
// have only Closed holds, which refuse nothing, so they are read only to confirm a refusal.
func (d *Driver) Veto(ctx context.Context, judge func([]Marker) (string, error)) (string, error) {
	recent, err := d.recentMarkers(ctx)
	if err != nil {
		return "", err
	}
	veto, err := judge(recent)
	if err != nil || veto == "" {
		return "", err
	}
	all, err := d.allMarkers(ctx)
	if err != nil {
		return "", err
	}
	return judge(all)
}

// StartVeto returns why a guard refuses to start a container, or "". Compose's replacement
// for a held container is refused too, since it would run the same workload.
func StartVeto(driver schema.Driver, sb drivers.Sandbox, records []schema.Record) string {
	veto := ledger.Veto(driver, sb, records)
	replaced, isReplacement := ReplacedName(sb.Name)
	if veto != "" || !isReplacement {
		return veto
	}
	return StartVeto(driver, drivers.Sandbox{Ref: drivers.Ref{Name: replaced}}, records)
}

// refuseReplacement keeps sandhold from the one start that only StartVeto knows to be held.
func (d *Driver) refuseReplacement(ctx context.Context, c Container) error {
	replaced, isReplacement := ReplacedName(c.Name)
	if !isReplacement {
		return nil
	}
	original := drivers.Sandbox{Ref: drivers.Ref{Name: replaced}}
	records, err := d.Markers(ctx, original)
	if err != nil {
		return err
	}
	if hold, held := ledger.First(ledger.New(records).Binding(original), schema.Active); held {
		return fmt.Errorf("it is Compose's replacement for %s, which is held by %s", replaced, hold.ID)
	}
	return nil
}
