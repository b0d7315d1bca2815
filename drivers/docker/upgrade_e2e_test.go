//go:build e2e

package docker_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/schema/load"
	"github.com/sandhold/sandhold/state"
)

// releases are the API versions of Docker 20.10, of an upgrade to 29.0, and of a rollback to 24.
var releases = []struct{ oldest, newest string }{{"1.12", "1.41"}, {"1.44", "1.52"}, {"1.12", "1.43"}}

func TestTheGuardOutlastsAnUpgradeAndARollback(t *testing.T) {
	e := containerrig.Docker(t)
	proxy := e.VersionProxy(t, releases[0].oldest, releases[0].newest)
	g := supervise(t, e, proxy.Host)
	g.Apply(g.install())
	e.Client(t, "create", "--network=none", "--name", "box", image)
	e.Create(t, "free")
	g.Record("box", schema.Active)

	for _, release := range releases {
		proxy.Become(release.oldest, release.newest)
		var starts sync.WaitGroup // Several calls find the version outdated at once.
		for range 3 {
			starts.Go(func() { containerrig.Vetoed(t, e.Start(t, "box")) })
			starts.Go(func() {
				if err := e.Start(t, "free"); err != nil {
					t.Errorf("with API %s: %v", release.newest, err)
				}
			})
		}
		starts.Wait()
	}
}

// subscriber reports each time that its driver's stream of events is open.
type subscriber struct {
	drivers.Driver
	opened chan struct{}
}

func (s subscriber) Watch(ctx context.Context, names []string, changed func(drivers.Ref)) error {
	announce := sync.OnceFunc(func() { s.opened <- struct{}{} })
	return s.Driver.(drivers.Watcher).Watch(ctx, names, func(ref drivers.Ref) { changed(ref); announce() })
}

func TestWatchOutlastsAnUpgradeAndARollback(t *testing.T) {
	t.Parallel()
	e := containerrig.Docker(t)
	proxy := e.VersionProxy(t, releases[0].oldest, releases[0].newest)
	s := e.Session(t)
	e.Client(t, "create", "--network=none", "--name", "box", image)
	s.Record("box", schema.Active)

	store, err := state.Open(s.Ctx, filepath.Join(t.TempDir(), "state.db"))
	rig.Must(t, err)
	driver := subscriber{e.OpenAt(t, proxy.Host), make(chan struct{}, 100)}
	r := reconcile.New(reconcile.Config{Store: store, Open: func(schema.Target) (drivers.Driver, error) { return driver, nil }})
	files := load.Files(s.Ctx, load.Options{Paths: []string{"-"}, Stdin: strings.NewReader("sandboxes: {box: {target: docker}}")})
	var watching sync.WaitGroup
	t.Cleanup(func() { watching.Wait(); rig.Must(t, errors.Join(r.Close(), store.Close())) })
	watching.Go(func() {
		r.Watch(s.Ctx, reconcile.WatchConfig{
			Load:     func(context.Context) schema.Desired { return files },
			Resync:   time.Hour,
			Surveyed: func(string, *reconcile.Report) {},
			Acted:    func(*reconcile.Report) {},
		})
	})

	for i, release := range releases {
		if i > 0 {
			proxy.Become(release.oldest, release.newest)
		}
		select {
		case <-driver.opened:
		case <-s.Ctx.Done():
			t.Fatalf("with API %s, watch opens no stream of events", release.newest)
		}
		rig.Must(t, e.Start(t, "box"))
		s.Await("box", schema.Suspended)
	}
}
