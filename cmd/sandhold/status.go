package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// detailed is the most named sandboxes whose details are all shown.
const detailed = 10

func (a *app) statusCommand() *cobra.Command {
	var req reconcile.StatusRequest
	cmd := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show what is wanted and what is seen",
		Long: `Shows each sandbox's mode, phase and holds, and whether a hold's stop is confirmed. For
a held or named sandbox it adds the native ID, the image and where the storage is.

NAME is a key, an address, a bare name, a container ID or pod/NAME. With no files, it looks
at the engines that your own docker, podman, kubectl and virsh would reach.`,
		Example: `  sandhold status
  sandhold status research docker/agent-7
  sandhold status e132ae1469f6
  sandhold status pod/agent-7 -n ml
  sandhold status --pid 31337
  sandhold status --held -A --target kubernetes
  sandhold status --held --check   # for a monitor: exit 3 if a hold is not confirmed`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			report, _ := w.Status(ctx, desired, req)
			return outcome{report, view{text: func(p render.Printer) {
				if req.Held && len(report.Sandboxes) == 0 && report.Err() == nil {
					p.Linef("No sandboxes are held.")
				} else if len(report.Sandboxes) > 0 || report.Err() == nil {
					p.Status(report.Sandboxes, (len(names) > 0 || req.PID != 0) && len(report.Sandboxes) <= detailed)
				}
				p.Searched(report, len(report.Sandboxes) == 0)
			}}}, nil
		}),
	}
	cmd.Flags().BoolVar(&req.Held, "held", false, "show only held sandboxes")
	cmd.Flags().BoolVar(&req.Check, "check", false, "exit 3 if a hold's stop or marker is not confirmed")
	cmd.Flags().BoolVar(&req.All, "all", false, "also show the sandboxes that are neither declared nor held")
	cmd.Flags().Var((*pidFlag)(&req.PID), "pid", "show the sandbox that has this process, on the engine's machine")
	a.targetFlag(cmd, &req.Targets, "look at this target, in place of those of the files")
	return cmd
}
