package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandhold/sandhold/schema"
)

// namespaceFlags are -n and -A, of the commands that choose sandboxes.
type namespaceFlags struct {
	one string
	all bool
}

func (n *namespaceFlags) add(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&n.one, "namespace", "n", "", "look only in this Kubernetes `namespace`")
	cmd.Flags().BoolVarP(&n.all, "all-namespaces", "A", false, "look in every Kubernetes namespace, and fail if one is forbidden")
	return cmd
}

// value returns the namespace in the form that [reconcile.Scope] takes.
func (n namespaceFlags) value() string {
	if n.all {
		return schema.AllNamespaces
	}
	return n.one
}

// words returns these flags as they were given, for a command that sandhold suggests.
func (n namespaceFlags) words() []string {
	if n.all {
		return []string{"-A"}
	} else if n.one != "" {
		return []string{"-n", n.one}
	}
	return nil
}

// The flags of hold that make up a match, and its exception.
var (
	matchFlags  = []string{"image", "match", "claim-labels", "pod-labels", "namespace-labels"}
	exceptFlags = []string{"except-image", "except-labels", "except-claim-labels", "except-pod-labels", "except-namespace-labels"}
)

// addMatchFlags returns a function that gives the match, or nil if none of the flags was given.
func addMatchFlags(flags *pflag.FlagSet) func() *schema.Match {
	var match, except schema.Match
	add := func(m *schema.Match, names []string, verb string) {
		flags.StringVar(&m.Image, names[0], "", verb+" every sandbox of this `image`, by tag, digest or ID")
		for i, labels := range []*map[string]string{&m.Labels, &m.ClaimLabels, &m.PodLabels, &m.NamespaceLabels} {
			bearer := []string{"the sandbox itself", "its SandboxClaim", "its pod", "its namespace"}[i]
			flags.StringToStringVar(labels, names[i+1], nil, fmt.Sprintf("%s every sandbox with these labels (`K=V`) on %s", verb, bearer))
		}
	}
	add(&match, matchFlags, "hold")
	add(&except, exceptFlags, "leave out")
	return func() *schema.Match {
		if slices.ContainsFunc(exceptFlags, flags.Changed) {
			match.Except = &except
		}
		if !slices.ContainsFunc(matchFlags, flags.Changed) {
			return nil
		}
		return &match
	}
}

// newerThanSomeServers reports whether the command has a flag that an older server would ignore.
func newerThanSomeServers(cmd *cobra.Command) bool {
	newer := slices.Concat(matchFlags[2:], exceptFlags, []string{"namespace", "all-namespaces"})
	newer = append(newer, map[string][]string{
		"hold": {"all", "pid", "no-evidence"}, "status": {"all", "pid"}, "release": {"reason"}, "resume": {"hold-id"},
	}[cmd.Name()]...)
	return cmd.Name() == "holds" || slices.ContainsFunc(newer, cmd.Flags().Changed)
}
