package drivertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// texts maps the IDs of notes to their texts.
type texts map[string]string

func (t texts) notes() (all []drivers.Note) {
	for _, id := range slices.Sorted(maps.Keys(t)) {
		all = append(all, drivers.Note{ID: id, Text: t[id], Expires: time.Now().Add(time.Hour)})
	}
	return all
}

func textsOf(sb drivers.Sandbox, notes []drivers.Note) texts {
	found := texts{}
	for _, note := range notes {
		if note.Name == sb.Name {
			found[note.ID] += note.Text // Appending makes a test fail if a note is returned twice.
		}
	}
	return found
}

func (s *suite) edit(sb drivers.Sandbox, add texts, remove ...string) {
	s.Helper()
	s.must(optional[drivers.Noter](s).EditNotes(s.ctx, sb, add.notes(), remove))
}

// expectNotes reads sb's notes through a new driver, and checks that Observe agrees.
func (s *suite) expectNotes(when string, sb drivers.Sandbox, want texts) {
	s.Helper()
	noter, _ := drivers.As[drivers.Noter](s.open())
	notes, err := noter.Notes(s.ctx, sb)
	s.must(err)
	if got := textsOf(sb, notes); len(notes) != len(want) || !maps.Equal(got, want) {
		s.Fatalf("%s, Notes gives %+q; want %+q", when, notes, want)
	}
	if got := textsOf(sb, s.observe().Notes); !maps.Equal(got, want) {
		s.Fatalf("%s, Observe gives the notes %+q; want %+q", when, got, want)
	}
}

func notesLast(s *suite) {
	optional[drivers.Noter](s)
	sb := s.create()
	s.expectNotes("at first", sb, nil)
	want := texts{
		"0":                     `{"a": "<b c='d'>&amp; ]]> ünï 🌙, x=y; $(z) %s %41 \n \\"}`,
		"n-10":                  " \ttabs, \r, \x00, \x1b[31m, \u2028, \uffff and spaces at the ends ",
		"empty":                 "",
		strings.Repeat("z", 40): strings.Repeat("é", 1<<10),
	}
	s.edit(sb, want, "n-1") // No note has the ID n-1, and n-10 must not be removed in its place.
	s.expectNotes("once written", sb, want)

	sb = s.suspend(sb, 0)
	s.edit(sb, texts{"asleep": "written while suspended", "brief": "added and removed"}, "empty", "brief")
	want["asleep"] = "written while suspended"
	delete(want, "empty")
	s.expectNotes("while suspended", sb, want)

	s.must(s.driver.Resume(s.ctx, s.inspect(sb.Ref)))
	sb = s.await(sb.Ref, schema.Running)
	s.expectNotes("once resumed", sb, want)
	s.edit(sb, nil, slices.Collect(maps.Keys(want))...)
	s.expectNotes("once removed", s.suspend(sb, 0), nil)
}

func notesChangeNothingElse(s *suite) {
	optional[drivers.Noter](s)
	sb := s.suspend(s.create(), 0)
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Active)))
	sb = s.inspect(sb.Ref)
	holds := s.holds(sb)
	s.edit(sb, texts{"first": "1"})
	if got := s.inspect(sb.Ref); got.Version != sb.Version || got.Phase != sb.Phase || !slices.Equal(s.holds(sb), holds) {
		s.Fatalf("a note made it %s, moved its Version from %q to %q, and left the holds %+v", got.Phase, sb.Version, got.Version, s.holds(sb))
	}

	// Each of these calls has an observation from before a note.
	s.must(s.driver.Mark(s.ctx, sb, record(sb, "INC-1", schema.Closed)))
	sb = s.inspect(sb.Ref)
	s.edit(sb, texts{"second": "2"})
	s.must(s.driver.Resume(s.ctx, sb))
	s.expectNotes("after a mark and a resume", s.await(sb.Ref, schema.Running), texts{"first": "1", "second": "2"})
}

// concurrentNotes has each writer renew a note, as the holder of a lease does.
func concurrentNotes(s *suite) {
	const writers, renewals = 4, 5
	optional[drivers.Noter](s)
	sb := s.create()
	id := func(writer, renewal int) string { return fmt.Sprintf("w%d-%d", writer, renewal) }
	s.together(writers, func(i int, d drivers.Driver) error {
		noter, _ := drivers.As[drivers.Noter](d)
		for n := 1; n <= renewals; n++ {
			if err := noter.EditNotes(s.ctx, sb, texts{id(i, n): "x"}.notes(), []string{id(i, n-1)}); err != nil {
				return err
			}
			notes, err := noter.Notes(s.ctx, sb)
			if err != nil {
				return err
			}
			if textsOf(sb, notes)[id(i, n)] != "x" {
				return fmt.Errorf("just after the note %s was added, Notes gives %+q", id(i, n), notes)
			}
		}
		return nil
	})
	want := texts{}
	for i := range writers {
		want[id(i, renewals)] = "x"
	}
	s.expectNotes("after the renewals", sb, want)
}

func notesGoWithDelete(s *suite) {
	optional[drivers.Noter](s)
	old := s.create()
	s.edit(old, texts{"old": "x"})
	s.must(s.driver.Delete(s.ctx, s.inspect(old.Ref)))
	s.await(old.Ref, schema.Missing)
	s.expectNotes("once deleted and made again", s.create(), nil)
}

// notesAnnounced must tell a watcher that stays silent from one that is slow. So it waits for a later report,
// about a second sandbox.
func notesAnnounced(s *suite) {
	optional[drivers.Noter](s)
	watcher := optional[drivers.Watcher](s)
	quiet := s.create()
	s.edit(quiet, texts{drivers.Announced + "old": "x", "old": "x"})
	s.name += "-2"
	loud := s.create()
	until := s.watch(watcher, loud)

	s.edit(quiet, texts{"new": "x"}, "old")
	s.edit(quiet, nil, "new", drivers.Announced+"old")
	s.edit(loud, texts{drivers.Announced + "new": "x"})
	others := until(func(got drivers.Ref) bool { return got.Name == loud.Name })
	if slices.ContainsFunc(others, func(got drivers.Ref) bool { return got.Name == quiet.Name || got.Name == "" }) {
		s.Errorf("notes that are not announced were reported: %+v", others)
	}
}

func notesSurviveTidy(s *suite) {
	optional[drivers.Noter](s)
	tidier := optional[drivers.Tidier](s)
	sb := s.create()
	s.edit(sb, texts{"live": "x"})
	s.must(tidier.Tidy(s.ctx))
	s.expectNotes("after Tidy", sb, texts{"live": "x"})
}

// tick is how far a file's modification time may lag behind the clock.
const tick = 20 * time.Millisecond

// startIsTrue allows for engines that report whole seconds, and round them up.
func startIsTrue(s *suite) {
	optional[drivers.Noter](s) // Only leases use that time.
	sb := s.create()
	first := sb.StartedAt
	sb = s.suspend(sb, 0)
	time.Sleep(2 * tick)
	began := time.Now()
	s.must(s.driver.Resume(s.ctx, sb))
	sb = s.await(sb.Ref, schema.Running)
	if sb.StartedAt.Before(began.Add(-tick)) || sb.StartedAt.After(time.Now().Add(time.Second)) {
		s.Fatalf("it was resumed at %s, but StartedAt went from %s to %s", began, first, sb.StartedAt)
	}
	s.edit(sb, texts{"note": "x"})
	listed := s.listed(sb.Ref)
	if listed.Partial && listed.StartedAt.IsZero() {
		listed = s.inspect(sb.Ref)
	}
	if late := listed.StartedAt.Sub(sb.StartedAt); late < 0 || late > time.Second {
		s.Errorf("Inspect gave the StartedAt %s, and then Observe %s", sb.StartedAt, listed.StartedAt)
	}
}

// foreignStartGetsATime allows a driver whose engine reports no start time to store one in Configure.
func foreignStartGetsATime(s *suite) {
	optional[drivers.Noter](s)
	began := time.Now()
	sb := s.create()
	if configurer, ok := drivers.As[drivers.Configurer](s.driver); ok {
		want := s.declaration(sb)
		if got := configurer.Diff(sb, want); got.Summary != "" {
			s.Errorf("without idleAfter, Diff gives %+v", got)
		}
		want.IdleAfter = time.Minute
		if configurer.Diff(s.listed(sb.Ref), want).Summary != "" {
			s.must(configurer.Configure(s.ctx, sb, want))
		}
		if got := configurer.Diff(s.listed(sb.Ref), want); got.Summary != "" {
			s.Errorf("after Configure, Diff still gives %+v", got)
		}
	}
	if got := s.inspect(sb.Ref).StartedAt; got.Before(began.Add(-tick)) {
		s.Errorf("it was started after %s, but has the StartedAt %s", began, got)
	}
}
