//go:build e2e

package moby_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestNotes(t *testing.T) {
	checkRules(t,
		rule{"they belong to the name, and outlast a redeploy", notesOutlastARedeploy},
		rule{"tidying removes those that have expired, and then writes nothing", expiredNotes},
		rule{"a damaged one is returned, and leaves the hold alone", damagedNote},
		rule{"a read is one request, and a renewal two", requestsForNotes},
		rule{"a read beside a renewal sees the old one or the new", readBesideRenewals},
		rule{"a change of health is announced, and a mere check is not", healthIsAnnounced},
	)
}

func (b box) noter() drivers.Noter { return b.Driver.(drivers.Noter) }

func (b box) note(sb drivers.Sandbox, id string, expires time.Time) {
	b.Helper()
	b.must(b.noter().EditNotes(b.Ctx, sb, []drivers.Note{{ID: id, Text: "text", Expires: expires}}, nil))
}

func (b box) expectNotes(name string, want ...string) {
	b.Helper()
	notes, err := b.noter().Notes(b.Ctx, b.See(name))
	b.must(err)
	var got []string
	for _, note := range notes {
		got = append(got, note.ID+"="+note.Text)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		b.Fatalf("%s has the notes %q, want %q", name, got, want)
	}
}

func (b box) created(name string) drivers.Sandbox {
	b.Helper()
	b.client("create", "--name", name, image)
	return b.See(name)
}

func notesOutlastARedeploy(b box) {
	old, longer := b.created("web"), b.created("web.2")
	b.note(old, "same", time.Time{})
	b.note(longer, "same", time.Time{})
	b.client("rm", "web")
	replacement := b.created("web")
	b.must(b.Delete(b.Ctx, old))
	b.expectNotes("web", "same=text")

	b.must(b.Delete(b.Ctx, replacement))
	b.must(b.noter().EditNotes(b.Ctx, replacement, nil, []string{"same"}))
	b.expectNotes("web")
	b.expectNotes("web.2", "same=text")

	longest := b.created(strings.Repeat("n", 190))
	b.note(longest, strings.Repeat("i", 40), time.Time{})
	longest.Name += "n"
	if err := b.noter().EditNotes(b.Ctx, longest, []drivers.Note{{ID: "a"}}, nil); !strings.Contains(fmt.Sprint(err), "too long") {
		b.Errorf("a name of 191 characters gives %v", err)
	}
}

func expiredNotes(b box) {
	sb := b.created("tidied")
	b.note(sb, "expired", time.Now().Add(-time.Second))
	b.note(sb, "live", time.Now().Add(time.Hour))
	b.note(sb, "timeless", time.Time{})
	b.must(b.tidy())
	b.expectNotes("tidied", "live=text", "timeless=text")
	b.must(b.remote(func(r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			b.Errorf("a second tidying sent %s %s", r.Method, r.URL)
		}
	}).(drivers.Tidier).Tidy(b.Ctx))
}

func damagedNote(b box) {
	sb := b.created("damaged")
	b.Record("damaged", schema.Active)
	b.note(sb, "bare", time.Time{})
	volume := b.engine.Volumes(b.T, "--filter", "name=bare.damaged")[0]
	b.client("volume", "rm", volume)
	b.client("volume", "create", volume)
	b.client("volume", "create", "--label", "io.github.sandhold.note={", "--label", "io.github.sandhold.expires=soon",
		strings.Replace(volume, "bare", "garbled", 1))
	b.client("volume", "create", "sandhold-note-of-a-user")

	b.must(b.tidy())
	b.expectNotes("damaged", "bare=", "garbled={")
	snapshot, err := b.Observe(b.Ctx, nil)
	b.must(err)
	if len(snapshot.Markers) != 1 || snapshot.Markers[0].Fault != "" {
		b.Errorf("the markers are %+v", snapshot.Markers)
	}
	b.must(b.noter().EditNotes(b.Ctx, sb, nil, []string{"bare", "garbled"}))
	b.expectNotes("damaged")
}

func requestsForNotes(b box) {
	sb := b.created("counted")
	b.note(sb, "old", time.Time{})
	var requests atomic.Int32
	noter := b.remote(func(r *http.Request) {
		if r.URL.Path != "/_ping" {
			requests.Add(1)
		}
	}).(drivers.Noter)
	b.must(noter.EditNotes(b.Ctx, sb, []drivers.Note{{ID: "new"}}, []string{"old"}))
	renewal := requests.Swap(0)
	_, err := noter.Notes(b.Ctx, sb)
	if b.must(err); renewal != 2 || requests.Load() != 1 {
		b.Errorf("a renewal took %d requests, and a read %d", renewal, requests.Load())
	}
}

func readBesideRenewals(b box) {
	sb := b.created("renewed")
	b.note(sb, "0", time.Time{})
	renewer, renewing := errgroup.WithContext(b.Ctx)
	renewer.Go(func() error {
		for i := range 50 {
			if err := b.noter().EditNotes(b.Ctx, sb, []drivers.Note{{ID: fmt.Sprint(i + 1), Text: "text"}}, []string{fmt.Sprint(i)}); err != nil {
				return err
			}
		}
		return nil
	})
	go renewer.Wait() //nolint:errcheck // It only ends the context.
	for renewing.Err() == nil {
		notes, err := b.noter().Notes(b.Ctx, sb)
		if err != nil || len(notes) == 0 || slices.ContainsFunc(notes, func(note drivers.Note) bool { return note.Text != "text" }) {
			b.Errorf("a read gives %+v, %v", notes, err)
			break
		}
	}
	b.must(renewer.Wait())
}

func healthIsAnnounced(b box) {
	for _, name := range []string{"steady", "changing"} {
		b.run(name, "--health-cmd", "test ! -e /sick", "--health-interval", "200ms", "--health-retries", "1", image)
	}
	check := func(name string, want drivers.Health) {
		b.Helper()
		rig.Eventually(b, func() error {
			if b.kind != "docker" { // Podman leaves its checks to systemd.
				_, _ = b.engine.Try("healthcheck", "run", name)
			}
			if got := b.See(name).Health; got != want {
				return fmt.Errorf("the health of %s is %d, want %d", name, got, want)
			}
			return nil
		})
	}
	ctx, cancel := context.WithCancel(b.Ctx)
	defer cancel()
	heard := make(chan string, 64)
	go b.Driver.(drivers.Watcher).Watch(ctx, nil, func(ref drivers.Ref) { heard <- ref.Name }) //nolint:errcheck // It ends with ctx.
	<-heard

	for range 3 {
		check("steady", drivers.HealthPassing)
	}
	b.client("exec", "changing", "touch", "/sick")
	check("changing", drivers.HealthFailing)
	reports := map[string]int{}
	for reports["changing"] == 0 {
		select {
		case name := <-heard:
			reports[name]++
		case <-ctx.Done():
			b.Fatal("the change was never announced")
		}
	}
	if reports["steady"] > 1 {
		b.Errorf("one result was announced %d times", reports["steady"])
	}

	b.client("pause", "steady")
	b.client("unpause", "steady")
	if got := b.See("steady").Health; got == drivers.HealthUnchecked {
		b.Error("after a thaw it seems to have no health check")
	}
}
