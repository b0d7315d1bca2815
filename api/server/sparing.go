package server

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// sparingLines is how many lines about leases and alerts are logged in one minute at most.
const sparingLines = 100

// sparing keeps leases and alerts from flooding the log. A proxy sends a lease request for each of its
// visitors, and alerts can come in storms. sparing logs each distinct line once a minute, and counts the
// lines that it leaves out.
type sparing struct {
	slog.Handler

	mu      sync.Mutex
	began   time.Time
	logged  map[string]bool
	leftOut int
}

func (s *sparing) Handle(ctx context.Context, record slog.Record) error {
	if gist, floods := gistOf(record); floods {
		leftOut, fits := s.admit(gist, record.Time)
		if !fits {
			return nil
		}
		if leftOut > 0 {
			record = record.Clone()
			record.Add("earlierLinesLeftOut", leftOut)
		}
	}
	return s.Handler.Handle(ctx, record)
}

// gistOf returns a key that is equal for lines that repeat each other. Floods is set if the line is about a
// lease or an alert.
func gistOf(record slog.Record) (gist string, floods bool) {
	parts := []string{record.Message}
	for attr := range record.Attrs {
		value := attr.Value.String()
		if attr.Key == "method" {
			floods = value == methodLease || value == methodWake || value == methodAlert
		}
		if attr.Key != "peer" {
			parts = append(parts, value)
		}
	}
	return strings.Join(parts, "\n"), floods
}

func (s *sparing) admit(gist string, now time.Time) (leftOut int, fits bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.began) >= time.Minute {
		s.began, s.logged = now, map[string]bool{}
	}
	if s.logged[gist] || len(s.logged) == sparingLines {
		s.leftOut++
		return 0, false
	}
	s.logged[gist] = true
	leftOut, s.leftOut = s.leftOut, 0
	return leftOut, true
}
