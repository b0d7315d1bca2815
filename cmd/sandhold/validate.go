package main

import (
	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate",
		Short: "Check the files, and touch nothing else",
		Long: `Reports every error and warning in your files, with the file and the line. It
needs no state database, engine or network.`,
		Example: `  sandhold validate
  sandhold validate -f fleet/ -t env=prod`,
		Args: arguments(0, 0),
		Run: func(cmd *cobra.Command, _ []string) {
			desired := a.requireFiles(cmd.Context())
			holds := 0
			for _, s := range desired.Sandboxes {
				holds += len(s.Holds)
			}
			a.conclude(reconcile.Validate(desired), view{
				result: map[string]bool{"valid": desired.Err == nil},
				text: func(p render.Printer) {
					if desired.Err == nil {
						p.Linef("Valid: %s, %s.", words.Count(len(desired.Sandboxes), "entry", "entries"), words.Count(holds, "hold", "holds"))
					}
				},
			})
		},
	}
}
