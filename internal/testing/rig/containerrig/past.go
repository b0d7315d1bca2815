//go:build e2e

package containerrig

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// CloseHolds takes the holds past-0 and up through all their states, and tidies nothing.
func (e *Engine) CloseHolds(t testing.TB, sb drivers.Sandbox, count int) {
	t.Helper()
	d := e.Open(t)
	defer d.Close()
	for i := range count {
		for state := range schema.Closed + 1 {
			rig.Must(t, d.Mark(t.Context(), sb, []schema.Record{{Name: sb.Name, Hold: schema.Hold{ID: fmt.Sprint("past-", i), State: state}}}))
		}
	}
}

// Age gives the engine that many closed holds, tidied as they come. Each is of a sandbox of
// its own, gone-0 and up, which makes for the largest archives.
func (e *Engine) Age(t testing.TB, count int) {
	t.Helper()
	const batch = 500
	d := e.Open(t)
	defer d.Close()
	for first := 0; first < count; first += batch {
		var group errgroup.Group
		group.SetLimit(4)
		for i := first; i < min(count, first+batch); i++ {
			sb := Gone(i)
			closed := schema.Record{Name: sb.Name, Hold: schema.Hold{ID: fmt.Sprintf("h-%08d", i), State: schema.Closed}}
			group.Go(func() error { return d.Mark(t.Context(), sb, []schema.Record{closed}) })
		}
		rig.Must(t, group.Wait())
		rig.Must(t, d.(drivers.Tidier).Tidy(t.Context()))
	}
}

// Gone returns one of the sandboxes that Age makes up.
func Gone(i int) drivers.Sandbox {
	return drivers.Sandbox{Ref: drivers.Ref{Name: fmt.Sprint("gone-", i), NativeID: fmt.Sprintf("%064x", i)}}
}
