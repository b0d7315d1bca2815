package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// habits are commands of other tools that people type by habit, with what to type here. None is
// an alias, because "stop" could mean two things and "start" can end a hold.
var habits = map[string]string{
	"stop":    toStop,
	"down":    toStop,
	"kill":    `to kill a sandbox and keep it down, run: sandhold hold NAME --reason TEXT --grace 0`,
	"pause":   toFreeze,
	"freeze":  toFreeze,
	"start":   toStart,
	"up":      toStart,
	"unpause": toThaw,
	"thaw":    toThaw,
	"ls":      toList,
	"list":    toList,
	"ps":      toList,
	"get":     toList,
	"unhold":  "to lift a hold, run: sandhold release NAME --hold-id ID",
	"rm":      "to destroy a sandbox and its storage, run: sandhold delete NAME",
}

const (
	toStop   = `to stop a sandbox, run "sandhold suspend NAME"; to keep it down too, run "sandhold hold NAME --reason TEXT"`
	toFreeze = "to freeze a sandbox and keep it so, run: sandhold hold NAME --reason TEXT --freeze"
	toThaw   = "to thaw a frozen sandbox, release its hold, and then run: sandhold resume NAME"
	toStart  = "to start a sandbox, run: sandhold resume NAME"
	toList   = `to list sandboxes, run "sandhold status"; to list holds, run "sandhold holds"`
)

// subcommandsOnly refuses an unknown command, and suggests the one that was probably meant.
func subcommandsOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if advice, known := habits[args[0]]; known && !cmd.HasParent() {
		return fmt.Errorf("unknown command %q; %s", args[0], advice)
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q: did you mean %q?", args[0], near[0])
	}
	return usageError(cmd, "unknown command %q", args[0])
}

// flagError puts an unknown command before its unknown flags, as in "sandhold ps -a".
func flagError(cmd *cobra.Command, err error) error {
	if typed := cmd.Flags().Args(); cmd.HasSubCommands() && len(typed) > 0 {
		return subcommandsOnly(cmd, typed)
	}
	return usageError(cmd, "%v", err)
}
