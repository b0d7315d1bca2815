package reconcile

import (
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const (
	defaultAlertLimit = 10
	alertWindow       = 10 * time.Minute
)

// alertHoldID matches the IDs of the holds that alerts place. It does not match an ID that a person
// chose, such as alert-4711.
var alertHoldID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + alertPrefix + `.+-\d{8}T\d{6}(\.\d+)?Z$`) })

type alertedSandbox struct{ endpoint, name string }

type alertHold struct {
	on alertedSandbox
	id string
}

// alertLimit limits how many new holds alerts may place. It counts them in the history, so a
// restart does not reset the count. Each sandbox counts once, so a noisy one cannot use up the
// limit for the others.
type alertLimit struct {
	store journal.Store
	most  int

	mu sync.Mutex
	// pending has the holds that were admitted, and that may not be in the history yet.
	pending map[alertHold]bool
}

// enter admits a hold, unless it would exceed a limit. The result over then says which. Call leave
// once the hold is in the history, or once it is clear that it never will be.
func (l *alertLimit) enter(ctx context.Context, hold alertHold, now time.Time) (leave func(), over string, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	holds, err := l.placedSince(ctx, now.Add(-alertWindow))
	if err != nil {
		return nil, "", err
	}
	maps.Copy(holds, l.pending)
	delete(holds, hold)
	counts := map[alertedSandbox]int{}
	for other := range holds {
		counts[other.on]++
	}
	switch own := counts[hold.on]; {
	case own == 0 && len(counts) >= l.most:
		return nil, fmt.Sprintf("alerts have reached their limit of sandboxes in ten minutes (%d); look at them, and hold any others by hand", l.most), nil
	case own >= l.most:
		return nil, fmt.Sprintf("alerts have reached their limit of holds on one sandbox in ten minutes (%d)", l.most), nil
	}
	l.pending[hold] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.pending, hold)
	}, "", nil
}

func (l *alertLimit) placedSince(ctx context.Context, since time.Time) (map[alertHold]bool, error) {
	events, err := journal.Read(ctx, l.store, func(tx *state.Tx) ([]schema.Event, error) {
		return tx.Events(state.EventQuery{Filter: schema.HistoryFilter{Since: since}, LastSerial: math.MaxInt64, Limit: math.MaxInt32})
	})
	holds := map[alertHold]bool{}
	for _, e := range events {
		if e.Action == schema.ActionHold && alertHoldID().MatchString(e.HoldID) {
			holds[alertHold{alertedSandbox{e.Endpoint, e.Address.Name}, e.HoldID}] = true
		}
	}
	return holds, err
}
