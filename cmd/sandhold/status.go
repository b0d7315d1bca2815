package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) statusCommand() *cobra.Command {
	var req reconcile.StatusRequest
	cmd := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show what is wanted and what is seen",
		Long: `Prints a line for each sandbox that is declared or held. MODE is what your files
ask for, and PHASE is what the engine shows.

Name up to three sandboxes to see their details: the holds, the guard, the image
and where the storage is. NAME can be a key from your files, an address, a bare
name, a container ID, or pod/NAME with -n.

With no files, status looks at the engines that your own docker, podman, kubectl
and virsh commands would reach.`,
		Example: `  sandhold status
  sandhold status research
  sandhold status e132ae1469f6
  sandhold status pod/agent-7 -n ml
  sandhold status --pid 31337
  sandhold status --held -A --target kubernetes
  sandhold status --held --check  # exit 3 if a hold is not confirmed`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			req.Names, req.Labels, req.Namespace = names, a.selector.chooses, a.namespace.value()
			report, _ := w.Status(ctx, desired, req)
			return outcome{report, view{text: func(p render.Printer) {
				switch found, named := len(report.Sandboxes), len(names) > 0 || req.PID != 0; {
				case found == 0 && report.Err() != nil:
				case found == 0 && req.Held:
					p.Linef("No sandboxes are held.")
				case found > 0 && found <= render.Few && named:
					p.Details(report.Sandboxes...)
				default:
					p.Status(report.Sandboxes)
				}
				p.Searched(report, len(report.Sandboxes) == 0)
			}}}, nil
		}),
	}
	cmd.Flags().BoolVar(&req.Held, "held", false, "show only held sandboxes")
	cmd.Flags().BoolVar(&req.Check, "check", false, "exit 3 if a hold's stop or marker is not confirmed")
	cmd.Flags().BoolVar(&req.All, "all", false, "also show the sandboxes that are neither declared nor held")
	cmd.Flags().Var((*pidFlag)(&req.PID), "pid", "show the sandbox that this process runs in; use it on the engine's machine")
	a.targetFlag(cmd, &req.Targets, "look only at this target (default all in the files)")
	return cmd
}
