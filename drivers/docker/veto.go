package docker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/internal/base/ledger"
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
		return "", nil // Every read ends here, the guard's own included.
	}
	markers, err := g.engine.ListMarkers(ctx)
	if err != nil {
		return "", err
	}
	records := moby.Records(markers)
	if call.verb == verbProbe {
		return probeAnswer(g.protectStorage), nil
	}
	if _, found := ledger.First(records, schema.Active); !found {
		return "", nil
	}
	switch call.verb {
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
	case verbStop, verbKill:
		// sandhold's own stops neither thaw nor delete, and must never wait for the guard.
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
			return held // It may take a held name, and then cannot start.
		}
		return cmp.Or(held, firstVeto(records, records, func(r schema.Record) bool {
			return call.params == nil || r.Name == strings.TrimPrefix(call.params.Get("name"), "/")
		}))
	case verbRemove:
		return held
	default:
		return moby.StartVeto(schema.Docker, sb, records)
	}
}

// markerVeto protects the markers of holds that are Active. One that is unreadable may be
// removed by name, since nothing else ends it.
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

// firstVeto returns the veto of the first chosen candidate that no record has moved on.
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
