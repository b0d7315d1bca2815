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

func (a *app) leaseCommand() *cobra.Command {
	var req reconcile.LeaseRequest
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "lease NAME... [-- COMMAND...]",
		Short: "Wake sandboxes, and keep them Running for a time",
		Long: `Starts the sandboxes and those that they depend on. They stay Running until the
lease ends, whatever their idleAfter or schedule says. A new lease never
shortens an existing one.

A lease is refused if the sandbox has an Active or Released hold, has expired,
or is declared Suspended.

With a COMMAND, sandhold wakes the sandboxes, runs COMMAND, and renews the lease
until COMMAND ends. It exits with COMMAND's code, and lets the lease run out.`,
		Example: `  sandhold lease dev-7  # for as long as its idleAfter
  sandhold lease dev-7 --for 3h --reason "long build"
  sandhold lease dev-7 --end
  sandhold lease dev-7 -- ./run-agent.sh --task 12`,
		ValidArgsFunction: func(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if slices.Contains(a.args[:len(a.args)-1], "--") { // Cobra's ArgsLenAtDash is of no use during completion.
				return nil, cobra.ShellCompDirectiveDefault
			}
			return a.completeNames(cmd, given, prefix)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			names, command := splitAtDash(cmd, args)
			if req.Scope = a.scope(names); cmd.Flags().Changed("for") {
				req.For = &length
			}
			if cmd.ArgsLenAtDash() >= 0 {
				return a.leaseAround(cmd, req, command)
			}
			return a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, _ []string) (outcome, error) {
				report, _ := w.Lease(ctx, desired, req)
				return outcome{report, view{text: func(p render.Printer) { p.Leases(report) }}}, nil
			})(cmd, names)
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&length, "for", 0, "how long the lease lasts, from 1s to 7d (default the sandbox's idleAfter)")
	a.momentFlag(flags, &req.Until, "until", hence, "the `time` at which the lease ends")
	flags.StringVar(&req.Reason, "reason", "", "why you need it, as `text` for status and plan to show")
	flags.BoolVar(&req.End, "end", false, "end the lease, whoever took it; the next apply or watch suspends the sandbox if that is due")
	return cmd
}

// splitAtDash returns the arguments before "--", and those after it.
func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}
