package moby

import (
	"context"
	"fmt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// Veto passes the markers to a guard's judge, and returns the judge's refusal, or "". Archives have
// only Closed holds, so they can lift a refusal but never cause one. Veto therefore reads them only
// when the other markers lead to a refusal.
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

// refuseReplacement keeps sandhold from starting Compose's replacement for a held container. The rules
// do not catch that case, because the replacement has another name and another ID.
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
