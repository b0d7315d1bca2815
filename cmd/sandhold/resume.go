package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume NAME...",
		Short: "Start sandboxes, closing their Released holds",
		Long: `The explicit act that starts a sandbox after a release. It is refused while a hold is
Active, once the sandbox has expired, and where a file declares it Suspended.`,
		Example: `  sandhold resume research
  sandhold resume -l team=ml`,
		ValidArgsFunction: a.completeNames,
		RunE: a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
			return plainOutcome(w.Resume(ctx, desired, reconcile.ResumeRequest{Scope: a.scope(names)}))
		}),
	}
}
