package docker

import (
	"cmp"
	"context"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// The guard's answers to a probe.
const (
	inForce         = "sandhold: the guard is in force"
	protectsStorage = " and protects storage"
)

// guard decides on API calls. It keeps nothing between them.
type guard struct {
	engine         *moby.Driver
	protectStorage bool
}

// veto returns why the call is refused, or "".
func (g guard) veto(ctx context.Context, call apiCall) (string, error) {
	if !g.concerns(call) {
		return "", nil // All reads are allowed here, including those that the guard itself makes.
	}
	veto, err := g.engine.Veto(ctx, func(markers []moby.Marker) (string, error) { return g.judge(ctx, call, markers) })
	if err == nil && call.verb == verbProbe {
		return probeAnswer(g.protectStorage), nil // The guard has just shown that it can read the markers.
	}
	return veto, err
}

func (g guard) judge(ctx context.Context, call apiCall, markers []moby.Marker) (string, error) {
	records := moby.Records(markers)
	if _, found := ledger.First(records, schema.Active); !found {
		return "", nil
	}
	switch call.verb {
	case verbProbe:
		return "", nil
	case verbCreate:
		replaced, _ := moby.ReplacedName(call.newName())
		return withOtherWays(replaced, moby.StartVeto(schema.Docker, drivers.Sandbox{Ref: drivers.Ref{Name: replaced}}, records)), nil
	case verbRemoveVolume, verbPruneVolumes:
		return markerVeto(call, markers), nil
	case verbPruneContainers:
		return g.pruneVeto(ctx, call, records)
	default:
		c, err := g.engine.Resolve(ctx, call.subject)
		if moby.NoSuch("container", err) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		return g.containerVeto(call, c.Sandbox, records), nil
	}
}

func probeAnswer(protectStorage bool) string {
	if protectStorage {
		return inForce + protectsStorage
	}
	return inForce
}

func (g guard) concerns(call apiCall) bool {
	switch call.verb {
	case verbOther:
		return false
	case verbUpdate:
		return call.armsPolicy()
	case verbRemove, verbPruneContainers:
		return g.protectStorage && call.Headers["User-Agent"] != moby.UserAgent
	case verbCreate:
		// Compose would go on to stop the other replicas, and only then fail to remove the held one.
		_, replaces := moby.ReplacedName(call.newName())
		return g.protectStorage && replaces
	case verbStop, verbKill, verbRemoveVolume:
		// sandhold's own calls pass unchecked, so that a hold never waits for the guard. Its stops never thaw
		// or delete a container, and it removes only the markers of Closed holds.
		return call.Headers["User-Agent"] != moby.UserAgent
	default:
		return true
	}
}

func (g guard) containerVeto(call apiCall, sb drivers.Sandbox, records []schema.Record) string {
	held := ledger.Veto(schema.Docker, sb, records)
	switch call.verb {
	case verbStop, verbKill:
		thaws := sb.Phase == schema.Paused && !call.killsOutright()
		if deletes := g.protectStorage && sb.Transient != ""; !thaws && !deletes {
			return ""
		}
		return held
	case verbRename:
		if sb.Stopped() {
			return held // A stopped container may take a held name. The guard then refuses to start it.
		}
		return cmp.Or(held, firstVeto(records, records, func(r schema.Record) bool {
			return call.params == nil || r.Name == call.newName()
		}))
	case verbRemove:
		return withOtherWays(sb.Name, held)
	default:
		return moby.StartVeto(schema.Docker, sb, records)
	}
}

// withOtherWays adds advice to the refusal of a removal: how to go on without releasing the hold.
func withOtherWays(name, veto string) string {
	if veto == "" {
		return ""
	}
	address := schema.Address{Target: string(schema.Docker), Name: name}
	return veto + "; to keep it held and deploy the rest: remove the other outdated containers, " +
		"run docker compose create --no-recreate, and start the new ones; to destroy it and keep the hold: " +
		text.Escape(text.Command("sandhold", "delete", address.String()))
}

// markerVeto protects the markers of Active holds. An unreadable marker may be removed by name,
// because there is no other way to end its hold.
func markerVeto(call apiCall, markers []moby.Marker) string {
	doomed := slices.DeleteFunc(slices.Clone(markers), func(m moby.Marker) bool {
		if call.verb == verbPruneVolumes {
			return !call.prunes(m.Labels)
		}
		return m.Volume != call.subject
	})
	return firstVeto(moby.Records(doomed), moby.Records(markers), func(r schema.Record) bool {
		return r.Fault == "" || call.verb == verbPruneVolumes
	})
}

// firstVeto returns the veto for the first chosen candidate whose hold is still Active. A hold is no
// longer Active if any of the records has released or closed it.
func firstVeto(candidates, records []schema.Record, chosen func(schema.Record) bool) string {
	holds := ledger.New(records)
	for _, r := range candidates {
		if r.State != schema.Active || !chosen(r) {
			continue
		}
		sb := drivers.Sandbox{Ref: drivers.Ref{Name: r.Name}}
		same := slices.DeleteFunc(holds.Binding(sb), func(merged schema.Record) bool { return merged.ID != r.ID })
		if veto := ledger.Veto(schema.Docker, sb, same); veto != "" {
			return veto
		}
	}
	return ""
}

func (g guard) pruneVeto(ctx context.Context, call apiCall, records []schema.Record) (string, error) {
	summaries, err := g.engine.List(ctx)
	holds := ledger.New(records)
	for _, summary := range summaries {
		sb := moby.FromSummary(summary).Sandbox
		if veto := ledger.Veto(schema.Docker, sb, holds.Binding(sb)); veto != "" && sb.Stopped() && call.prunes(sb.Labels) {
			return veto, nil
		}
	}
	return "", err
}
