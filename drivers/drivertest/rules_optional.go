package drivertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// optional returns one of the driver's optional interfaces, or skips the rule.
func optional[T any](s *suite) T {
	s.Helper()
	found, ok := drivers.As[T](s.driver)
	if !ok {
		s.Skip("the driver is no " + reflect.TypeFor[T]().Name())
	}
	return found
}

func freeze(s *suite) {
	freezer := optional[drivers.Freezer](s)
	sb := s.create()
	s.must(freezer.Freeze(s.ctx, sb))
	s.must(s.driver.Resume(s.ctx, s.await(sb.Ref, schema.Paused)))
	s.must(freezer.Freeze(s.ctx, s.await(sb.Ref, schema.Running)))
	sb = s.await(sb.Ref, schema.Paused)
	if got := s.listed(sb.Ref).Phase; got != schema.Paused {
		s.Errorf("Observe gives %s, want Paused", got)
	}
	s.suspend(sb, time.Hour)
}

func watch(s *suite) {
	watcher := optional[drivers.Watcher](s)
	sb := s.create()
	until := s.watch(watcher, sb)
	s.suspend(sb, 0)
	until(func(got drivers.Ref) bool { return got == sb.Ref })
}

// watch starts a watcher, and returns once the watcher is ready. The function until waits for a matching
// report, and returns the reports that came before it.
func (s *suite) watch(watcher drivers.Watcher, sb drivers.Sandbox) (until func(func(drivers.Ref) bool) []drivers.Ref) {
	ctx, cancel := context.WithCancel(s.ctx)
	events, done := make(chan drivers.Ref, 1024), make(chan struct{})
	var err error
	go func() {
		defer close(done)
		err = watcher.Watch(ctx, []string{sb.Name}, func(ref drivers.Ref) { events <- ref })
	}()
	s.Cleanup(func() {
		cancel()
		<-done
	})
	until = func(wanted func(drivers.Ref) bool) (before []drivers.Ref) {
		s.Helper()
		for {
			select {
			case got := <-events:
				if wanted(got) {
					return before
				}
				before = append(before, got)
			case <-done:
				s.Fatalf("Watch ended with %v, after announcing only %+v", err, before)
			}
		}
	}
	until(func(got drivers.Ref) bool { return got == drivers.Ref{} })
	return until
}

func qualify(s *suite) {
	qualifier := optional[drivers.Qualifier](s)
	sb := s.create()
	if long := qualifier.Qualify(s.name); long != sb.Name || s.listed(sb.Ref).Phase != schema.Running {
		s.Errorf("Qualify gives %q, which is not what Observe calls %q", long, sb.Name)
	}
	if again := qualifier.Qualify(sb.Name); again != sb.Name {
		s.Errorf("Qualify changes the long name %q to %q", sb.Name, again)
	}
}

func disarmUnarmed(s *suite) {
	disarmer := optional[drivers.Disarmer](s)
	before := s.create()
	s.must(disarmer.DisarmRevival(s.ctx, before))
	s.must(disarmer.DisarmDisposal(s.ctx, before))
	if got := s.inspect(before.Ref); got.Phase != schema.Running || got.Revival != "" || got.Disposal != "" {
		s.Errorf("it is now %s, with the revival %q and the disposal %q", got.Phase, got.Revival, got.Disposal)
	}
}

func disarm(s *suite) {
	disarmer := optional[drivers.Disarmer](s)
	if s.profile.CreateArmed == nil {
		s.Skip("the harness has no Profile with CreateArmed")
	}
	s.profile.CreateArmed(s.T, s.name)
	armed := s.await(drivers.Ref{Name: s.qualify(s.name)}, schema.Running)
	if armed.Revival == "" && armed.Disposal == "" {
		s.Fatal("Inspect shows neither a Revival nor a Disposal")
	}
	sb := armed
	for range 2 { // The second time must not save "off" in place of the setting.
		s.must(disarmer.DisarmRevival(s.ctx, sb))
		s.must(disarmer.DisarmDisposal(s.ctx, sb))
		sb = s.inspect(sb.Ref)
		if sb.Phase != schema.Running || sb.Revival != "" || sb.Disposal != "" {
			s.Fatalf("once disarmed it is %s, with the revival %q and the disposal %q", sb.Phase, sb.Revival, sb.Disposal)
		}
	}
	// The setting is saved on the engine, so another driver finds it.
	s.must(s.open().Resume(s.ctx, s.suspend(sb, 0)))
	if got := s.await(sb.Ref, schema.Running); got.Revival != armed.Revival || got.Disposal != "" {
		s.Errorf("once resumed it has the revival %q and the disposal %q, want %q and none", got.Revival, got.Disposal, armed.Revival)
	}
}

func hasten(s *suite) {
	hastener := optional[drivers.Hastener](s)
	sb := s.create()
	s.must(hastener.Hasten(s.ctx, sb, 0))
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Active)))
	stopped := s.await(sb.Ref, schema.Suspended)
	if got := s.holds(stopped); stopped.Ref != sb.Ref || len(got) != 1 {
		s.Errorf("%+v became %+v, with the holds %+v", sb.Ref, stopped.Ref, got)
	}
	s.must(hastener.Hasten(s.ctx, stopped, 0)) // This happens when an interrupted hold is placed again.
}

func mayMark(s *suite) {
	authorizer := optional[drivers.Authorizer](s)
	sb := s.create()
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Active)))
	s.must(authorizer.MayMark(s.ctx, sb, record(sb, "INC-1", schema.Released)))
	if got := s.holds(sb); len(got) != 1 || got[0].State != schema.Active {
		s.Errorf("after asking, it has the holds %+v", got)
	}
}

// declaration returns what the files would say of a sandbox as it is.
func (s *suite) declaration(sb drivers.Sandbox) (want schema.Sandbox) {
	s.Helper()
	if creator, ok := drivers.As[drivers.Creator](s.driver); ok {
		var err error
		want, err = creator.Declare(s.ctx, sb)
		s.must(err)
	}
	want.Key, want.Address.Name = s.name, sb.Name
	return want
}

func configure(s *suite) {
	configurer := optional[drivers.Configurer](s)
	if s.profile.NoSettings {
		s.Skip("the engine stores no settings")
	}
	sb := s.suspend(s.create(), 0)
	want := s.declaration(sb)
	differs := func(expected bool) {
		s.Helper()
		for _, seen := range []drivers.Sandbox{s.inspect(sb.Ref), s.listed(sb.Ref)} {
			if got := configurer.Diff(seen, want); (got.Summary != "") != expected {
				s.Fatalf("Diff gives %+v; want a difference: %t", got, expected)
			}
		}
	}
	differs(false)

	// These are all the settings that the files can give an engine.
	want.ShutdownTime, want.ShutdownPolicy = time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC), schema.Retain
	if want.Command != nil {
		want.Command = append(want.Command, "again")
	}
	differs(true)
	if s.profile.Conditional {
		s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Active)))
		if err := configurer.Configure(s.ctx, sb, want); !errors.Is(err, drivers.ErrStale) {
			s.Errorf("a Configure that is stale gives %v, want ErrStale", err)
		}
		differs(true)
	}
	s.must(configurer.Configure(s.ctx, s.inspect(sb.Ref), want))
	differs(false)
	s.await(sb.Ref, schema.Suspended)
}

func createFromDeclaration(s *suite) {
	creator := optional[drivers.Creator](s)
	sb := s.create()
	want := s.declaration(sb)
	id, err := creator.Identify(want)
	if err != nil || id != sb.NativeID {
		s.Errorf("Identify gives %q, %v; want %q", id, err, sb.NativeID)
	}
	s.must(creator.Create(s.ctx, want))
	if got := s.inspect(sb.Ref).Phase; got != schema.Running {
		s.Fatalf("creating a sandbox that was there made it %s", got)
	}

	s.must(s.driver.Delete(s.ctx, sb))
	s.await(sb.Ref, schema.Missing)
	s.must(creator.Create(s.ctx, want))
	made := s.inspect(drivers.Ref{Name: sb.Name})
	if made.Phase != schema.Suspended || made.NativeID != id {
		s.Fatalf("Create made %+v, %s; want %q, Suspended", made.Ref, made.Phase, id)
	}
	s.must(s.driver.Resume(s.ctx, made))
	s.await(made.Ref, schema.Running)
}

func resolveImage(s *suite) {
	resolver := optional[drivers.ImageResolver](s)
	images := s.create().Images
	if len(images) == 0 {
		s.Fatal("Inspect shows no image")
	}
	for _, image := range images {
		id, err := resolver.ResolveImage(s.ctx, image)
		if want := images[len(images)-1]; err != nil || id != want {
			s.Errorf("%s resolves to %q, %v; want %q", image, id, err, want)
		}
	}
	if id, err := resolver.ResolveImage(s.ctx, "localhost/no-such-image:1"); err != nil || id != "" {
		s.Errorf("an unknown image resolves to %q, %v", id, err)
	}
}

func noLinks(s *suite) {
	linker := optional[drivers.Linker](s)
	gone := drivers.Sandbox{Ref: drivers.Ref{Name: s.qualify("never-made")}, Phase: schema.Missing}
	links, err := linker.Links(s.ctx, []drivers.Sandbox{s.create(), gone})
	if err != nil || len(links) > 0 {
		s.Errorf("Links gives %+v, %v", links, err)
	}
}

func tidy(s *suite) {
	tidier := optional[drivers.Tidier](s)
	sb := s.create()
	for i := range 10 {
		// One hold stays Active and one Released. The rest are Closed.
		for state := range min(schema.HoldState(i), schema.Closed) + 1 {
			s.must(s.driver.Mark(s.ctx, sb, record(sb, fmt.Sprint("h-", i), state)))
		}
	}
	before := s.holds(sb)
	s.must(tidier.Tidy(s.ctx))
	same := func(a, b schema.Record) bool { return a.ID == b.ID && a.State == b.State }
	if after := s.holds(sb); !slices.EqualFunc(before, after, same) {
		s.Errorf("the holds %+v became %+v", before, after)
	}
}

// guard places a hold, and checks a start both with a guard installed and without one.
func guard(s *suite) {
	guarder := optional[drivers.Guarder](s)
	dir := s.TempDir()
	files, err := guarder.GuardFiles(drivers.GuardOptions{Executable: "/usr/bin/sandhold", ConfigDir: dir})
	s.must(err)
	written, err := os.ReadDir(dir)
	s.must(err)
	if len(files) == 0 || len(written) > 0 {
		s.Errorf("GuardFiles returns %d files, and writes %v", len(files), written)
	}

	sb := s.suspend(s.create(), 0)
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Active)))
	before := s.observe()
	status, err := guarder.VerifyGuard(s.ctx)
	s.must(err)
	if status.Detail == "" {
		s.Error("VerifyGuard gives no Detail")
	}
	after := s.observe()
	for _, left := range after.Sandboxes {
		if !slices.ContainsFunc(before.Sandboxes, func(old drivers.Sandbox) bool { return old.Ref == left.Ref }) {
			s.Errorf("VerifyGuard left the sandbox %s behind", left.Name)
		}
	}
	if len(after.Markers) != len(before.Markers) {
		s.Errorf("VerifyGuard changed the markers from %+v to %+v", before.Markers, after.Markers)
	}

	// A driver never looks at holds, so only a guard can refuse this.
	refusal := s.driver.Resume(s.ctx, s.inspect(sb.Ref))
	if (refusal != nil) != status.Verified {
		s.Fatalf("VerifyGuard gives %+v, but starting a held sandbox gives %v", status, refusal)
	}
	if status.Verified {
		s.must(s.driver.Mark(s.ctx, s.await(sb.Ref, schema.Suspended), record(sb, "INC-1", schema.Released)))
		s.must(s.driver.Resume(s.ctx, s.inspect(sb.Ref)))
	}
	s.await(sb.Ref, schema.Running)
}

// timesAreTrue allows for engines that report whole seconds.
func timesAreTrue(s *suite) {
	within := func(what string, got, earliest time.Time) {
		s.Helper()
		if got.Before(earliest.Add(-time.Second)) || got.After(time.Now()) {
			s.Errorf("it %s at %s, which is not between %s and now", what, got, earliest)
		}
	}
	began := time.Now()
	sb := s.create()
	if sb.Created.IsZero() {
		s.Skip("the driver tells no times")
	}
	within("was created", sb.Created, began)
	if listed := s.listed(sb.Ref); !listed.Created.Equal(sb.Created) || !sb.StoppedAt.IsZero() {
		s.Errorf("running, Observe gives %+v, and Inspect %+v", listed, sb)
	}
	first := s.suspend(sb, 0)
	time.Sleep(time.Until(first.StoppedAt.Add(2 * time.Second)))
	s.must(s.driver.Resume(s.ctx, first))
	running := s.await(sb.Ref, schema.Running)
	stopping := time.Now()
	second := s.suspend(running, 0)
	within("last stopped", second.StoppedAt, stopping)
	if !second.Created.Equal(sb.Created) {
		s.Errorf("a restart moved its creation from %s to %s", sb.Created, second.Created)
	}
}
