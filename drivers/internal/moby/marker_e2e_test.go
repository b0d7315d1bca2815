//go:build e2e

package moby_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestObserving(t *testing.T) {
	checkRules(t,
		rule{"a hold follows a rename and a recreation", holdFollows},
		rule{"a pruned marker can be written again", prunedMarker},
		rule{"someone else's volume does not pass for a marker", foreignVolume},
		rule{"an unreadable marker counts as held", unreadableMarker},
		rule{"a name is neither a pattern, a path nor an ID", namesAreText},
		rule{"an image is known by its ID after the tag has moved", movedTag},
		rule{"a new or removed marker is announced", markerEvents},
		rule{"an engine out of service gives an error and no phase", outOfService},
	)
}

func (b box) holds(name string) []schema.Record {
	b.Helper()
	sb := b.See(name)
	records, err := b.Markers(b.Ctx, sb)
	b.must(err)
	return ledger.New(records).Binding(sb)
}

// label quotes the value of --label, which Podman 4 reads as CSV.
func (b box) label(pair string) string {
	if b.kind == "podman-4" {
		return `"` + strings.ReplaceAll(pair, `"`, `""`) + `"`
	}
	return pair
}

func holdFollows(b box) {
	b.client("create", "--name", "first", image)
	b.Record("first", schema.Active)
	b.client("rename", "first", "second")
	b.client("create", "--name", "first", image)
	for _, state := range []schema.HoldState{schema.Active, schema.Released} {
		b.Record("first", state)
		for _, name := range []string{"first", "second"} {
			if got := b.holds(name); len(got) != 1 || got[0].State != state {
				b.Errorf("%s has the holds %+v, want one that is %s", name, got, state)
			}
		}
	}
}

func prunedMarker(b box) {
	b.Record("absent", schema.Active)
	b.client("volume", "prune", "--force")
	if got := b.holds("absent"); len(got) != 0 {
		b.Fatalf("the prune left %+v", got)
	}
	b.Record("absent", schema.Active)
	if got := b.holds("absent"); len(got) != 1 {
		b.Errorf("marking again gives %+v", got)
	}
}

func foreignVolume(b box) {
	b.Record("squatted", schema.Active)
	records := b.holds("squatted")
	name := b.engine.Volumes(b.T, "--filter", "label=io.github.sandhold.name=squatted")[0]
	other, err := drivers.EncodeMarker(schema.Record{Name: "other", Hold: records[0].Hold})
	b.must(err)
	for _, label := range []string{"team=ml", "io.github.sandhold.marker=" + other} {
		b.client("volume", "rm", name)
		b.client("volume", "create", "--label", b.label(label), name)
		if err := b.Mark(b.Ctx, b.See("squatted"), records); !errors.Is(err, drivers.ErrNoEffect) || !strings.Contains(err.Error(), name) {
			b.Errorf("over a volume labelled %s, Mark gives %v", label, err)
		}
	}
}

func unreadableMarker(b box) {
	b.client("volume", "create", "--label", b.label(`io.github.sandhold.marker={"format":2}`), "--label", "io.github.sandhold.name=future", "newer")
	if got := b.holds("future"); len(got) != 1 || got[0].State != schema.Active || !strings.Contains(got[0].Fault, "volume newer") {
		b.Errorf("the holds are %+v", got)
	}
}

func namesAreText(b box) {
	id := b.client("create", "--name", "a.b", image)
	b.client("create", "--name", "axb", image)
	if sb := b.See("a.b"); sb.NativeID != id || sb.Phase != schema.Suspended {
		b.Errorf("a.b is %+v, %s", sb.Ref, sb.Phase)
	}
	for _, name := range []string{"", "a.*", "a(", "A.B", "/a.b", "x/../a.b", "a.b?x=y", id, id[:1], id[:2]} {
		if sb := b.See(name); sb.Phase != schema.Missing {
			b.Errorf("%q finds %+v", name, sb.Ref)
		}
	}
}

func movedTag(b box) {
	resolve := func(reference string) string {
		id, err := b.Driver.(drivers.ImageResolver).ResolveImage(b.Ctx, reference)
		b.must(err)
		return id
	}
	const tag = "localhost/agent:1"
	b.client("tag", image, tag)
	b.client("create", "--name", "imaged", tag)
	old := resolve(tag)
	b.client("commit", "imaged", tag)

	snapshot, err := b.Observe(b.Ctx, nil)
	b.must(err)
	listed := snapshot.Sandboxes[slices.IndexFunc(snapshot.Sandboxes, func(s drivers.Sandbox) bool { return s.Name == "imaged" })]
	if got := b.See("imaged").Images; !slices.Equal(got, []string{tag, old}) || !slices.Contains(listed.Images, old) || resolve(tag) == old {
		b.Errorf("Inspect gives %q and Observe %q; the tag was %s and is %s", got, listed.Images, old, resolve(tag))
	}
	for _, unknown := range []string{"localhost/nothing:1", "../containers/imaged", "Not An Image"} {
		if id := resolve(unknown); id != "" {
			b.Errorf("%q resolves to %s", unknown, id)
		}
	}
}

func markerEvents(b box) {
	events, ended := make(chan drivers.Ref, 64), make(chan error, 1)
	go func() { ended <- b.Driver.(drivers.Watcher).Watch(b.Ctx, nil, func(ref drivers.Ref) { events <- ref }) }()
	for _, cause := range []func(){
		func() {},
		func() { b.Record("watched", schema.Active) },
		func() { b.engine.DropMarker(b.T, "watched") },
	} {
		cause()
		select {
		case ref := <-events:
			if ref != (drivers.Ref{}) {
				b.Errorf("Watch announces %+v", ref)
			}
		case err := <-ended:
			b.Fatal(err)
		}
	}
}

func outOfService(b box) {
	before := b.Info()
	b.engine.Hang(b.T)
	go b.Driver.(drivers.Watcher).Watch(b.Ctx, nil, func(drivers.Ref) {}) //nolint:errcheck // It is here to be in the way.
	ctx, cancel := context.WithTimeout(b.Ctx, 300*time.Millisecond)
	defer cancel()
	if sb, err := b.Inspect(ctx, drivers.Ref{Name: "any"}); sb.Phase != schema.Unknown || !errors.Is(err, context.DeadlineExceeded) {
		b.Errorf("a hung engine gives %s, %v", sb.Phase, err)
	}

	b.engine.Down(b.T)
	down := b.engine.Session(b.T)
	sb, err := down.Inspect(b.Ctx, drivers.Ref{Name: "any"})
	if sb.Phase != schema.Unknown || !errors.Is(err, drivers.ErrNoEffect) || !strings.Contains(err.Error(), "cannot reach") {
		b.Errorf("an engine that is down gives %s, %v", sb.Phase, err)
	}
	if down.Info() != before {
		b.Errorf("%+v became %+v", before, down.Info())
	}
	b.engine.Up(b.T)
	rig.Eventually(b.T, func() error { _, err := down.Observe(b.Ctx, nil); return err })
}
