package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

func (a *app) planCommand() *cobra.Command {
	var flags planFlags
	var out string
	var detailed bool
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what apply would change, and why",
		Long: `Compares your files with the state database and with what the engines show.
It changes nothing, and does not even create a state database.

Each row starts with a symbol:
  +  resume               !  place, release or close a hold
  -  suspend or freeze    ~  update a marker or a setting
  x  delete               =  held or released, and stays as it is`,
		Example: `  sandhold plan
  sandhold plan --out plan.json -o markdown     # for a pull request
  sandhold plan --detailed-exitcode             # exit 2 if anything differs
  sandhold plan --at 2027-01-04T09:00:00+01:00  # what the schedules will do`,
		Args: arguments(0, 0),
	}
	var pending bool
	body := a.inWorkspace(func(ctx context.Context, w *workspace, _ []string) (outcome, error) {
		desired := a.requireFiles(ctx)
		plan, _ := w.Plan(ctx, desired, flags.options(a, cmd.Flags()))
		pending = len(plan.Changes) > 0
		var unsaved error
		if out != "" {
			if unsaved = desired.Err; unsaved == nil {
				unsaved = savePlan(plan, out)
			}
			if unsaved != nil && desired.Err == nil {
				plan.Problems = append(plan.Problems, reconcile.Failed(unsaved).Problems...)
			}
		}
		return outcome{&plan.Report, view{heading: "Plan", text: func(p render.Printer) {
			if blind(&plan.Report) {
				return
			}
			p.Plan(&plan.Report)
			if len(plan.Changes) == 0 {
				p.Searched(&plan.Report, false)
			}
			if out != "" && unsaved == nil {
				p.Advise(render.Advice{Purpose: "To make exactly these changes:", Commands: []string{text.Command("sandhold", "apply", out)}})
			}
		}}}, nil
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := body(cmd, args)
		if err == nil && detailed && pending && a.code == exitDone {
			a.code = exitPending
		}
		return err
	}
	flags.add(cmd.Flags())
	cmd.Flags().StringVar(&out, "out", "", "save the plan in this `file`, for apply")
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 2 if there are changes")
	a.momentFlag(cmd.Flags(), &flags.At, "at", hence, "plan as of this `time`, or this long from now")
	return cmd
}

// blind reports whether a run failed before it saw any sandbox. Printing "No changes" would then mislead.
func blind(report *reconcile.Report) bool {
	return len(report.Changes)+len(report.Sandboxes)+report.Unchanged == 0 && report.Err() != nil
}

func savePlan(plan *reconcile.Plan, path string) error {
	var saved bytes.Buffer
	err := plan.Save(&saved)
	if err == nil {
		err = renameio.WriteFile(path, saved.Bytes(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("the plan was not saved: %w", err)
	}
	return nil
}
