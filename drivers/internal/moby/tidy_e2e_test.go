//go:build e2e

package moby_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

func TestTidying(t *testing.T) {
	checkRules(t,
		rule{"closed holds are archived, and stay closed for a reader beside it", closedHoldsAreArchived},
		rule{"a saved restart policy goes with its container", orphanedPolicy},
	)
}

func (b box) tidy() error { return b.Driver.(drivers.Tidier).Tidy(b.Ctx) }

func closedHoldsAreArchived(b box) {
	const closed = 12
	b.client("create", "--name", "before", image)
	b.engine.CloseHolds(b.T, b.See("before"), closed)
	b.client("rename", "before", "after")
	b.Record("other", schema.Active)
	renamed, namesake := b.See("after"), b.See("before")
	read := func() error {
		snapshot, err := b.Observe(b.Ctx, nil)
		if err != nil {
			return err
		}
		for _, sb := range []drivers.Sandbox{renamed, namesake} {
			markers, err := b.Markers(b.Ctx, sb)
			if err != nil {
				return err
			}
			for _, records := range [][]schema.Record{markers, snapshot.Markers} {
				holds := ledger.New(records).Binding(sb)
				if len(holds) != closed || slices.ContainsFunc(holds, func(r schema.Record) bool { return r.State != schema.Closed }) {
					return fmt.Errorf("the holds of %s are %+v", sb.Name, holds)
				}
			}
		}
		return nil
	}

	var tidiers errgroup.Group
	tidiers.Go(b.tidy)
	tidiers.Go(b.tidy)
	done := make(chan error, 1)
	go func() { done <- tidiers.Wait() }()
	for len(done) == 0 {
		b.must(read())
	}
	b.must(<-done)
	b.must(read())
	if volumes, open := b.engine.Volumes(b.T), b.holds("other"); len(volumes) > 3 || len(open) != 1 || open[0].State != schema.Active {
		b.Errorf("the volumes are %q, and the open holds %+v", volumes, open)
	}
}

func orphanedPolicy(b box) {
	b.needUpdate()
	kept := b.client("create", "--name", "kept", "--restart=always", image)
	b.client("create", "--name", "removed", "--restart=always", image)
	b.disarm("kept")
	b.disarm("removed")
	b.client("rm", "removed")
	b.must(b.tidy())
	if left := b.engine.Volumes(b.T, "--filter", "label=io.github.sandhold.restart-policy"); len(left) != 1 || !strings.HasSuffix(left[0], kept) {
		b.Errorf("the saved policies are %q, want only that of %s", left, kept)
	}
}
