package drivertest

import (
	"fmt"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// detailed returns a record with every field that a hold has at the given stage.
func detailed(sb drivers.Sandbox, id string, state schema.HoldState) []schema.Record {
	records := record(sb, id, state)
	r := &records[0]
	r.PhaseBefore = schema.Running
	if state >= schema.Released {
		r.ReleasedBy, r.ReleasedAt, r.ReleaseReason = "ben", r.CreatedAt.Add(time.Hour), "false alarm: '"+r.Reason
	}
	if state == schema.Closed {
		r.ClosedBy, r.ClosedAt = "cy", r.CreatedAt.Add(2*time.Hour)
	}
	return records
}

func detailsReadBack(s *suite) {
	sb := s.suspend(s.create(), 0)
	for state := range schema.Closed + 1 {
		want := detailed(sb, "INC-1", state)
		s.must(s.driver.Mark(s.ctx, sb, want))
		if got := s.holds(sb); len(got) != 1 || got[0] != want[0] {
			s.Fatalf("read back %+v, want %+v", got, want)
		}
	}
	// A writer that knows nothing of the details must not erase them.
	s.must(s.driver.Mark(s.ctx, sb, detailed(sb, "INC-2", schema.Released)))
	s.must(s.driver.Mark(s.ctx, sb, []schema.Record{{Name: sb.Name, NativeID: sb.NativeID, Hold: schema.Hold{ID: "INC-2", State: schema.Closed}}}))
	want := detailed(sb, "INC-2", schema.Released)[0]
	want.State = schema.Closed
	if got := s.holds(sb); len(got) != 2 || got[1] != want {
		s.Errorf("after a close without details the holds are %+v, want the last to be %+v", got, want)
	}
}

func detailsSurviveTidy(s *suite) {
	const holds = 8
	tidier := optional[drivers.Tidier](s)
	sb := s.suspend(s.create(), 0)
	for i := range holds {
		for state := range schema.Closed + 1 {
			s.must(s.driver.Mark(s.ctx, sb, detailed(sb, fmt.Sprint("h-", i), state)))
		}
	}
	s.must(tidier.Tidy(s.ctx))
	after := s.holds(sb)
	if len(after) != holds {
		s.Fatalf("after Tidy the holds are %+v", after)
	}
	for _, got := range after {
		if want := detailed(sb, got.ID, schema.Closed)[0]; got != want {
			s.Errorf("after Tidy a hold is %+v, want %+v", got, want)
		}
	}
}
