// Package drivertest checks a driver against the contract in package drivers, and has
// an in-memory driver for injecting faults.
package drivertest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// Harness gives the suite an engine that no other test uses.
type Harness interface {
	// Open returns a new driver, sharing nothing in memory with earlier ones.
	Open(t testing.TB) drivers.Driver
	// Create makes a running sandbox, as its users would. It should exit when asked to.
	Create(t testing.TB, name string)
}

// Profiler is a [Harness] that says what its engine can do. Without it, the suite has to trust what the
// driver says of itself.
type Profiler interface {
	Profile() Profile
}

// Profile is what an engine can do.
type Profile struct {
	// Conditional is set if Resume and Delete fail once the marker has changed. Without a Profile, the suite
	// expects that of every engine that keeps the marker on the sandbox.
	Conditional bool
	// CreateArmed is like Create, but the sandbox has a Revival or a Disposal. It is nil if the engine has no
	// such setting that can be switched off.
	CreateArmed func(t testing.TB, name string)
	// NoSettings is set if the driver is a Configurer only in order to store when a sandbox started.
	NoSettings bool
	// Clues returns what alerts could say about a running sandbox. A Tracer must find the sandbox by each
	// clue.
	Clues func(t testing.TB, name string) []drivers.Clue
}

// patience is the timeout of one rule. It is far longer than a rule needs, because the suite does not test
// speed.
const patience = 3 * time.Minute

// Run checks every rule of the contract. Each rule creates its own sandboxes.
func Run(t *testing.T, h Harness) {
	t.Helper()
	for i, rule := range rules {
		t.Run(rule.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			s := &suite{T: t, ctx: ctx, harness: h, name: fmt.Sprintf("rule-%d-box", i)}
			s.driver = s.open()
			s.profile = Profile{Conditional: !s.driver.Info().MarkersOutlive}
			if profiler, ok := h.(Profiler); ok {
				s.profile = profiler.Profile()
			}
			rule.check(s)
		})
	}
}

// suite is one rule's run.
type suite struct {
	*testing.T
	ctx     context.Context
	harness Harness
	driver  drivers.Driver
	profile Profile
	name    string
}

func (s *suite) open() drivers.Driver {
	d := s.harness.Open(s.T)
	s.Cleanup(func() { s.must(d.Close()) })
	return d
}

func (s *suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) qualify(name string) string {
	if q, ok := drivers.As[drivers.Qualifier](s.driver); ok {
		return q.Qualify(name)
	}
	return name
}

func (s *suite) create() drivers.Sandbox {
	s.Helper()
	s.harness.Create(s.T, s.name)
	return s.await(drivers.Ref{Name: s.qualify(s.name)}, schema.Running)
}

func (s *suite) inspect(ref drivers.Ref) drivers.Sandbox {
	s.Helper()
	sb, err := s.driver.Inspect(s.ctx, ref)
	s.must(err)
	return sb
}

func (s *suite) await(ref drivers.Ref, phase schema.Phase) drivers.Sandbox {
	s.Helper()
	for {
		sb := s.inspect(ref)
		if sb.Phase == phase {
			return sb
		}
		select {
		case <-s.ctx.Done():
			s.Fatalf("%s is %s (%s), and never became %s", ref.Name, sb.Phase, sb.Detail, phase)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *suite) suspend(sb drivers.Sandbox, grace time.Duration) drivers.Sandbox {
	s.Helper()
	s.must(s.driver.Suspend(s.ctx, sb, grace))
	return s.await(sb.Ref, schema.Suspended)
}

func (s *suite) observe() drivers.Snapshot {
	s.Helper()
	snapshot, err := s.driver.Observe(s.ctx, []string{s.qualify(s.name)})
	s.must(err)
	return snapshot
}

// listed returns the sandbox as Observe has it: Missing if it is not in the list.
func (s *suite) listed(ref drivers.Ref) drivers.Sandbox {
	s.Helper()
	all := s.observe().Sandboxes
	if i := slices.IndexFunc(all, func(sb drivers.Sandbox) bool { return sb.Ref == ref }); i >= 0 {
		return all[i]
	}
	return drivers.Sandbox{Phase: schema.Missing}
}

func record(sb drivers.Sandbox, id string, state schema.HoldState) []schema.Record {
	return []schema.Record{ledger.Tie(schema.Record{Name: sb.Name, Hold: schema.Hold{
		ID: id, State: state, Reason: `<a b="c">&amp; ünï, x=y; $(z) \`, Actor: "drivertest",
		CreatedAt: time.Date(2027, 1, 2, 9, 14, 0, 0, time.UTC),
	}}, sb)}
}

// holds reads sb's holds through a new driver, and checks that Observe agrees.
func (s *suite) holds(sb drivers.Sandbox) []schema.Record {
	s.Helper()
	markers, err := s.open().Markers(s.ctx, sb)
	s.must(err)
	holds := ledger.New(markers).Binding(sb)
	if listed := ledger.New(s.observe().Markers).Binding(sb); !slices.Equal(holds, listed) {
		s.Fatalf("Markers gives %+v, but Observe gives %+v", holds, listed)
	}
	return holds
}

// together runs n copies of do at once.
func (s *suite) together(n int, do func(i int, d drivers.Driver) error) {
	s.Helper()
	var wg sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		d := s.open()
		wg.Go(func() { errs[i] = do(i, d) })
	}
	wg.Wait()
	for _, err := range errs {
		s.must(err)
	}
}
