package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// checkFlags refuses a command line that has a flag which the command would not honour.
// The rules are in flagtable.go.
func (a *app) checkFlags(cmd *cobra.Command, args []string) error {
	if cmd.DisableFlagParsing {
		return nil
	}
	use := flagUses[commandName(cmd)]
	given := givenFlags(cmd, a.args)
	if use.runsProgram {
		args, given[program] = splitAtDash(cmd, args)
	}
	given[operands] = args
	maps.DeleteFunc(given, func(_ string, values []string) bool { return len(values) == 0 })
	throughServer := slices.Contains(use.limits, "server") && a.serverAddress() != ""

	for _, name := range slices.Sorted(maps.Keys(given)) {
		var fault string
		switch {
		case name == operands, name == program:
		case throughServer && slices.Contains(serversOwn, name):
			fault = fmt.Sprintf("the server has its own --%s: leave that out, or work here, with no --server or SANDHOLD_SERVER", name)
		case slices.Contains(use.limits, name):
			fault = limitFault(cmd.Flags().Lookup(name), given[name])
		case slices.Contains(use.settings, name), slices.Contains(sharedSettings, name):
		case name == "server":
			fault = fmt.Sprintf("%s works only on this machine, so it takes no --server", cmd.CommandPath())
		default:
			fault = fmt.Sprintf("%s cannot be narrowed by --%s: leave that out", cmd.CommandPath(), name)
		}
		if fault != "" {
			return usageError(cmd, "%s", fault)
		}
	}
	return cmp.Or(use.checkCombinations(cmd, given), checkRequired(cmd))
}

// checkRequired comes before cobra's own check, to say what the missing flag is for.
func checkRequired(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, required := flag.Annotations[cobra.BashCompOneRequiredFlag]; required && !flag.Changed {
			_, purpose := pflag.UnquoteUsage(flag)
			purpose, _, _ = strings.Cut(purpose, ";")
			err = usageError(cmd, "%s needs --%s (%s)", commandName(cmd), flag.Name, purpose)
		}
	})
	return err
}

func (use flagUse) checkCombinations(cmd *cobra.Command, given map[string][]string) error {
	isGiven := func(name string) bool { return len(given[name]) > 0 }
	for _, name := range slices.Sorted(maps.Keys(given)) {
		excluded := slices.Concat(use.excludes[name], neverTogether[name])
		if i := slices.IndexFunc(excluded, isGiven); i >= 0 {
			return usageError(cmd, "%s does not go with %s: leave out one of them", spell(excluded[i], given), spell(name, given))
		}
		if needed := use.needs[name]; len(needed) > 0 && !slices.ContainsFunc(needed, isGiven) {
			return usageError(cmd, "--%s needs --%s", name, strings.Join(needed, " or --"))
		}
	}
	return nil
}

func spell(name string, given map[string][]string) string {
	switch name {
	case operands:
		return fmt.Sprintf("the argument %q", given[operands][0])
	case program:
		return fmt.Sprintf("the command %q", given[program][0])
	}
	return "--" + name
}

func commandName(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()))
}

// givenFlags returns every value of every flag on the command line. The parsed flags cannot tell this, because
// each keeps only its last value. A boolean flag whose last value is false counts as not given.
func givenFlags(cmd *cobra.Command, args []string) map[string][]string {
	given := map[string][]string{}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	_ = flags.ParseAll(args, func(flag *pflag.Flag, value string) error { // cobra has parsed them already.
		if flag.Value.Type() != "bool" || flag.Value.String() == "true" {
			given[flag.Name] = append(given[flag.Name], value)
		}
		return nil
	})
	return given
}

// limitFault says why the command would ignore a value of a limit. It returns "" if all values count.
func limitFault(flag *pflag.Flag, values []string) string {
	if slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
		return fmt.Sprintf("--%s is empty", flag.Name) // An unset shell variable must not lift a limit.
	}
	switch flag.Value.Type() {
	case "bool", "stringArray", "stringSlice", "selector": // Nothing is lost when these are repeated.
		return ""
	case "stringToString":
		return pairsFault(flag, values)
	}
	if i := slices.IndexFunc(values, func(value string) bool { return value != values[0] }); i >= 0 {
		return fmt.Sprintf("--%s takes one value, and was given %q and %q", flag.Name, values[0], values[i])
	}
	return ""
}

// pairsFault finds a key that has two values. It splits the pairs as pflag does.
func pairsFault(flag *pflag.Flag, values []string) string {
	seen := map[string]string{}
	for _, value := range values {
		pairs := []string{value}
		if strings.Count(value, "=") > 1 {
			pairs, _ = csv.NewReader(strings.NewReader(value)).Read() // pflag has accepted it.
		}
		for _, pair := range pairs {
			key, _, _ := strings.Cut(pair, "=")
			if earlier, ok := seen[key]; ok && earlier != pair {
				return fmt.Sprintf("--%s takes one value for a key, and was given %q and %q", flag.Name, earlier, pair)
			}
			seen[key] = pair
		}
	}
	return ""
}
