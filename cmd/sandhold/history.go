package main

import (
	"cmp"
	"context"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) historyCommand() *cobra.Command {
	var filter schema.HistoryFilter
	var targets []string
	var pruneBefore time.Time
	cmd := &cobra.Command{
		Use:   "history [NAME]",
		Short: "Show who did what, when, why, and how it ended",
		Long: `Lists the events in this machine's state database. It adds the holds, releases
and closes that other machines have recorded on the engines.

For one sandbox it prints a timeline. With -o markdown it prints a table that
you can paste into a report.`,
		Example: `  sandhold history research
  sandhold history --hold-id INC-4711 -o json
  sandhold history --hold-id INC-4711 -o markdown
  sandhold history --since 24h
  sandhold history --prune-before 2026-01-01`,
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeNames,
	}
	cmd.RunE = a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
		if !pruneBefore.IsZero() {
			pruned, err := w.Prune(ctx, pruneBefore)
			say := func(p render.Printer) {
				p.Linef("Pruned %s. Holds and their events are kept.", words.Count(int(pruned), "event", "events"))
			}
			return outcome{reconcile.Failed(nil), view{result: map[string]int64{"pruned": pruned}, text: say, markdown: say}}, err
		}
		scope := a.scope(names)
		scope.Targets = targets
		events, report := openHistory(ctx, w, desired, scope, filter)
		table := func(p render.Printer) {
			if report.Err() == nil {
				p.MarkdownHistory(cmp.Or(strings.Join(names, ""), filter.HoldID), events.all)
			}
		}
		return outcome{report, view{events: events, markdown: table, text: func(p render.Printer) {
			switch {
			case len(names) == 1 && ofOneSandbox(events.all):
				p.Timeline(events.all)
			case report.Err() == nil && len(events.first) == 0 && filter.HoldID != "":
				p.Linef("No event matches. Check the hold ID %s, and any other filter that you gave.", filter.HoldID)
			case report.Err() == nil:
				p.History(events.all)
			}
		}}}, nil
	})
	flags := cmd.Flags()
	a.momentFlag(flags, &filter.Since, "since", ago, "only events from this `time` on, or this long ago")
	a.momentFlag(flags, &filter.Until, "until", ago, "only events before this `time`, or this long ago")
	flags.StringVar(&filter.HoldID, "hold-id", "", "only the events of the hold with this `ID`")
	a.targetFlag(cmd, &targets, "only the events on this target")
	a.momentFlag(flags, &pruneBefore, "prune-before", ago, "remove the suspends, resumes and deletes before this `time`; holds are never removed")
	return cmd
}

// eventsPerPage limits how many events history keeps in memory.
const eventsPerPage = 1000

// eventStream is a history that can be read several times, a page at a time.
type eventStream struct {
	// first is the first page, which is kept because most histories have no other. second is where the next
	// page begins, if there is one.
	first  []schema.Event
	second string
	read   func(from string) (events []schema.Event, next string, err error)
	// err is the error that ended a reading early.
	err error
}

func openHistory(ctx context.Context, w operations, desired schema.Desired, scope reconcile.Scope, filter schema.HistoryFilter) (*eventStream, *reconcile.Report) {
	local, isLocal := w.(*workspace)
	if !isLocal {
		events, report, _ := w.History(ctx, desired, scope, filter) // A server's pages can be read only once.
		return &eventStream{first: events}, report
	}
	timeline, report := local.Timeline(ctx, desired, scope, filter)
	stream := &eventStream{read: func(from string) ([]schema.Event, string, error) { return timeline.Page(ctx, from, eventsPerPage) }}
	var err error
	stream.first, stream.second, err = stream.read("")
	if report.Err() == nil {
		report.Problems = append(report.Problems, reconcile.Failed(err).Problems...)
	}
	return stream, report
}

func (s *eventStream) all(yield func(schema.Event) bool) {
	for page, next := s.first, s.second; s.err == nil; page, next, s.err = s.read(next) {
		for _, event := range page {
			if !yield(event) {
				return
			}
		}
		if next == "" {
			return
		}
	}
}

// ofOneSandbox reports whether there are events, and they all have the same address.
func ofOneSandbox(events iter.Seq[schema.Event]) bool {
	var address schema.Address
	for e := range events {
		if address != (schema.Address{}) && e.Address != address {
			return false
		}
		address = e.Address
	}
	return address != schema.Address{}
}
