package drivertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

var rules = []struct {
	name  string
	check func(*suite)
}{
	{"Observe and Inspect agree", observeAndInspectAgree},
	{"names match exactly", namesMatchExactly},
	{"suspend and resume keep the identity", cycleKeepsIdentity},
	{"a sandbox that could not be seen can be stopped by name", suspendUnseen},
	{"the times of creation and stop are true, if told", timesAreTrue},
	{"a marker only grows", markerOnlyGrows},
	{"concurrent marks lose nothing", concurrentMarks},
	{"a resume that is stale does nothing", staleResume},
	{"a recreated sandbox is not acted on by its old ID", deleteAndRecreate},
	{"an ended context is an error and not Missing", endedContext},
	{"a frozen sandbox can be thawed or killed", freeze},
	{"a stop is announced", watch},
	{"a short name and its long form are one sandbox", qualify},
	{"disarming what is not armed changes nothing", disarmUnarmed},
	{"a resume restores a revival and no disposal", disarm},
	{"a hastened hold stops the sandbox", hasten},
	{"asking whether a release is allowed writes nothing", mayMark},
	{"configuring ends the difference and starts nothing", configure},
	{"a sandbox can be made again from its declaration", createFromDeclaration},
	{"an image resolves to its ID", resolveImage},
	{"sandboxes that stand alone have no links", noLinks},
	{"tidying keeps every hold", tidy},
	{"a note reads back, and outlasts a suspend", notesLast},
	{"editing notes changes nothing else", notesChangeNothingElse},
	{"concurrent edits lose no note", concurrentNotes},
	{"notes go with their sandbox", notesGoWithDelete},
	{"only the addition of an announced note is reported", notesAnnounced},
	{"a sweep keeps the notes that have not expired", notesSurviveTidy},
	{"the time of the latest start is true", startIsTrue},
	{"a start by another client gets a time too", foreignStartGetsATime},
	{"a clue fits its sandbox and no other", trace},
	{"an engine that answers is detected", detect},
	{"a guard is verified if and only if it refuses", guard},
	{"a hold's details read back, also once it is Closed", detailsReadBack},
	{"tidying keeps the details of recent holds", detailsSurviveTidy},
}

func observeAndInspectAgree(s *suite) {
	sb := s.create()
	if sb.NativeID == "" || sb.Partial || sb.Stopped() || sb.Survives == "" || sb.Grace <= 0 || len(sb.Storage) == 0 {
		s.Errorf("Inspect gives an incomplete sandbox: %+v", sb)
	}
	if got := s.listed(sb.Ref).Phase; got != schema.Running {
		s.Errorf("Observe gives %s, want Running", got)
	}
	if got := s.inspect(drivers.Ref{Name: s.qualify("former-name"), NativeID: sb.NativeID}); got.Phase != schema.Missing && got.Ref != sb.Ref {
		s.Errorf("Inspect by native ID gives %+v, want %+v", got.Ref, sb.Ref)
	}
	if a, b := s.driver.Info(), s.open().Info(); a.Endpoint == "" || a != b {
		s.Errorf("two drivers describe one engine as %+v and %+v", a, b)
	}
}

func namesMatchExactly(s *suite) {
	sb := s.create()
	for _, name := range []string{s.name[:len(s.name)-1], s.name + "2", sb.NativeID[:min(8, len(sb.NativeID)-1)]} {
		ref := drivers.Ref{Name: s.qualify(name)}
		if got := s.inspect(ref); got.Phase != schema.Missing || got.Ref != ref {
			s.Errorf("Inspect of %q gives %+v, %s; want it Missing", ref.Name, got.Ref, got.Phase)
		}
	}
}

func cycleKeepsIdentity(s *suite) {
	first := s.create()
	sb := first
	for _, grace := range []time.Duration{first.Grace, 0} {
		sb = s.suspend(s.suspend(sb, grace), grace)
		if got := s.listed(first.Ref).Phase; got != schema.Suspended {
			s.Fatalf("Observe gives %s, want Suspended", got)
		}
		s.must(s.driver.Resume(s.ctx, sb))
		if got := s.inspect(sb.Ref).Phase; got != schema.Starting && got != schema.Running {
			s.Fatalf("just after Resume the phase is %s", got)
		}
		if sb = s.await(drivers.Ref{Name: first.Name}, schema.Running); sb.Ref != first.Ref {
			s.Fatalf("%+v became %+v", first.Ref, sb.Ref)
		}
	}
}

func suspendUnseen(s *suite) {
	s.suspend(drivers.Sandbox{Ref: drivers.Ref{Name: s.create().Name}}, 0)
}

func markerOnlyGrows(s *suite) {
	sb := s.suspend(s.create(), 0)
	if got := s.holds(sb); len(got) != 0 {
		s.Fatalf("a new sandbox has holds: %+v", got)
	}
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Active)))
	if got, want := s.holds(sb), record(sb, "INC-1", schema.Active); !slices.Equal(got, want) {
		s.Fatalf("read back %+v, want %+v", got, want)
	}
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "inc-1", schema.Active)))

	furthest := schema.Active
	for _, state := range []schema.HoldState{schema.Active, schema.Released, schema.Active, schema.Closed, schema.Released} {
		s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", state)))
		furthest = max(furthest, state)
		if got := s.holds(sb); len(got) != 2 || got[0].State != furthest || got[1].State != schema.Active {
			s.Fatalf("after marking INC-1 %s the holds are %+v", state, got)
		}
	}
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "inc-1", schema.Closed)))
	if got := s.inspect(sb.Ref).Phase; got != schema.Suspended {
		s.Errorf("marking made it %s", got)
	}
}

func concurrentMarks(s *suite) {
	const writers = 6
	sb := s.create()
	s.together(writers, func(i int, d drivers.Driver) error {
		for { // Drivers do not retry; their caller does.
			if err := d.Mark(s.ctx, sb, record(sb, fmt.Sprint("h-", i), schema.Active)); !errors.Is(err, drivers.ErrStale) {
				return err
			}
		}
	})
	if got := s.holds(sb); len(got) != writers {
		s.Errorf("%d writers left %+v", writers, got)
	}
}

func staleResume(s *suite) {
	sb := s.suspend(s.create(), 0)
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Active)))
	if s.inspect(sb.Ref).Version == sb.Version {
		if !s.profile.Conditional {
			s.Skip("the engine has no conditional calls")
		}
		s.Errorf("Mark left the Version at %q, so a start can pass a hold", sb.Version)
	}
	if err := s.driver.Resume(s.ctx, sb); !errors.Is(err, drivers.ErrStale) {
		s.Errorf("Resume gives %v, want ErrStale", err)
	}
	if err := s.driver.Delete(s.ctx, sb); !errors.Is(err, drivers.ErrStale) {
		s.Errorf("Delete gives %v, want ErrStale", err)
	}
	if got := s.inspect(sb.Ref).Phase; got != schema.Suspended {
		s.Errorf("the phase is %s", got)
	}
}

func deleteAndRecreate(s *suite) {
	old := s.create()
	s.must(s.driver.Mark(s.ctx, old, record(old, "INC-1", schema.Released)))
	old = s.inspect(old.Ref)
	s.must(s.driver.Delete(s.ctx, old))
	gone := s.await(old.Ref, schema.Missing)
	s.must(s.driver.Delete(s.ctx, old))
	if got := s.listed(old.Ref).Phase; got != schema.Missing {
		s.Errorf("Observe still lists it as %s", got)
	}
	if err := s.driver.Resume(s.ctx, old); !errors.Is(err, drivers.ErrNoEffect) {
		s.Errorf("Resume of a deleted sandbox gives %v, want ErrNoEffect", err)
	}
	if outlives := len(s.holds(gone)) == 1; outlives != s.driver.Info().MarkersOutlive {
		s.Errorf("the marker outlives its sandbox: %t; Info says the opposite", outlives)
	}

	sb := s.create()
	if sb.NativeID == old.NativeID {
		return // The native ID comes from the storage, so it is the same sandbox again.
	}
	if got := s.inspect(old.Ref).Phase; got != schema.Missing {
		s.Errorf("the old native ID is %s", got)
	}
	// Whether these fail is the driver's choice, but they must not reach the new sandbox.
	s.Log(s.driver.Suspend(s.ctx, old, 0), s.driver.Delete(s.ctx, old))
	if got := s.inspect(sb.Ref).Phase; got != schema.Running {
		s.Errorf("calls on the old native ID made the new sandbox %s", got)
	}
}

func endedContext(s *suite) {
	sb := s.create()
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	if got, err := s.driver.Inspect(ctx, sb.Ref); err == nil || got.Phase != schema.Unknown {
		s.Errorf("Inspect gives %s, %v", got.Phase, err)
	}
	_, observeErr := s.driver.Observe(ctx, nil)
	_, markersErr := s.driver.Markers(ctx, sb)
	if observeErr == nil || markersErr == nil || s.driver.Delete(ctx, sb) == nil {
		s.Error("a call succeeded after its context ended")
	}
	s.await(sb.Ref, schema.Running)
}
