package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

func (a *app) forgetCommand() *cobra.Command {
	var endpoint string
	cmd := &cobra.Command{
		Use:   "forget TARGET",
		Short: "Remove a retired target from the state",
		Long: `The state database remembers every target that sandhold has worked on. When the
files are missing or broken, sandhold looks at all of those targets.

forget removes one target and its keys. It keeps the holds and the history, and
contacts no engine. It refuses while the state has an Active hold on the target.`,
		Example: `  sandhold forget old-cluster
  sandhold forget docker --endpoint tcp://10.0.0.7:2376`,
		Args: arguments(1, 1),
		RunE: a.inWorkspace(func(ctx context.Context, w *workspace, args []string) (outcome, error) {
			forgotten, err := w.Forget(ctx, args[0], endpoint)
			return outcome{reconcile.Failed(nil), view{result: map[string]string{"target": args[0], "endpoint": forgotten}, text: func(p render.Printer) {
				p.Linef("Forgot target %s at %s. Its holds and history are kept.", args[0], forgotten)
			}}}, err
		}),
	}
	cmd.Flags().StringVar(&endpoint, "endpoint", "", "the `address` to forget, if the target has had several")
	return cmd
}
