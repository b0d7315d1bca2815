package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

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
		Long: `Shows this state's events, joined with the holds and releases that other machines left in
the markers. For one sandbox it reads as a timeline.`,
		Example: `  sandhold history research
  sandhold history --hold-id INC-4711 -o json
  sandhold history --since 24h
  sandhold history --prune-before 2026-01-01`,
		Args:              arguments(0, 1),
		ValidArgsFunction: a.completeNames,
	}
	cmd.RunE = a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
		if !pruneBefore.IsZero() {
			if len(names)+len(targets) > 0 || a.selector.chooses != nil || filter != (schema.HistoryFilter{}) {
				return outcome{}, usageError(cmd, "--prune-before prunes the whole state, so it takes no name or filter")
			}
			pruned, err := w.Prune(ctx, pruneBefore)
			return outcome{reconcile.Failed(nil), view{result: map[string]int64{"pruned": pruned}, text: func(p render.Printer) {
				p.Linef("Pruned %s. Holds and their events are kept.", render.Count(int(pruned), "event", "events"))
			}}}, err
		}
		scope := a.scope(names)
		scope.Targets = targets
		events, report, _ := w.History(ctx, desired, scope, filter)
		return outcome{report, view{events: events, text: func(p render.Printer) {
			switch several := func(e schema.Event) bool { return e.Address != events[0].Address }; {
			case len(names) == 1 && len(events) > 0 && !slices.ContainsFunc(events, several):
				p.Timeline(events)
			case report.Err() == nil:
				p.History(events)
			}
		}}}, nil
	})
	flags := cmd.Flags()
	a.momentFlag(flags, &filter.Since, "since", ago, "only events from this `time` on, or this long ago")
	a.momentFlag(flags, &filter.Until, "until", ago, "only events before this `time`, or this long ago")
	flags.StringVar(&filter.HoldID, "hold-id", "", "only the events of this hold")
	a.targetFlag(cmd, &targets, "read this target's markers, in place of those of the files")
	a.momentFlag(flags, &pruneBefore, "prune-before", ago, "remove the transitions before this `time`; holds are never removed")
	return cmd
}
