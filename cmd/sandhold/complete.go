package main

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// completionPatience keeps a shell from waiting on an engine that is down.
const completionPatience = time.Second

// candidates returns the words that match what was typed, are not on the command line yet, and are safe to
// insert.
func candidates(words, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	slices.Sort(words)
	return slices.DeleteFunc(slices.Compact(words), func(word string) bool {
		return word == "" || !strings.HasPrefix(word, prefix) || slices.Contains(given, word) || text.Escape(word) != word
	}), cobra.ShellCompDirectiveNoFileComp
}

// completeNames offers the keys of the files or, after TARGET/, what is on that target.
func (a *app) completeNames(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
	desired := a.optionalFiles(cmd.Context())
	var names []string
	for _, s := range desired.Sandboxes {
		names = append(names, s.Key)
	}
	if target, _, isAddress := strings.Cut(prefix, "/"); isAddress {
		a.quickly(cmd, func(w *workspace) {
			live, _ := w.Import(cmd.Context(), schema.Desired{Targets: desired.Targets}, target, false)
			for _, s := range live.Sandboxes {
				names = append(names, s.Address.String())
			}
		})
	}
	return candidates(names, given, prefix)
}

// completeHoldIDs offers the Active holds of the sandboxes named so far.
func (a *app) completeHoldIDs(cmd *cobra.Command, names []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var ids []string
	a.quickly(cmd, func(w *workspace) {
		report, _ := w.Status(cmd.Context(), a.optionalFiles(cmd.Context()), reconcile.StatusRequest{Scope: a.scope(names), Held: true})
		for _, s := range report.Sandboxes {
			for _, hold := range s.Holds {
				if hold.State == schema.Active {
					ids = append(ids, hold.ID)
				}
			}
		}
	})
	return candidates(ids, nil, prefix)
}

func (a *app) completeTargets(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	declared := a.optionalFiles(cmd.Context()).Targets
	names := slices.AppendSeq(kinds.Names(), maps.Keys(declared))
	return candidates(names, nil, prefix)
}

func (a *app) quickly(cmd *cobra.Command, look func(*workspace)) {
	a.timeouts.Call = completionPatience
	if w, err := a.openWorkspace(cmd.Context(), reconcile.Config{}); err == nil {
		look(w)
		w.close()
	}
}

// targetFlag adds --target.
func (a *app) targetFlag(cmd *cobra.Command, into *[]string, usage string) {
	cmd.Flags().StringArrayVar(into, "target", nil, strings.Replace(usage, "target", "`target`", 1)+"; repeatable")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeTargets)
}
