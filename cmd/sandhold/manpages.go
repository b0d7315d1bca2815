package main

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// manpagesCommand is for packaging. SOURCE_DATE_EPOCH sets the pages' date.
func manpagesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manpages FOLDER", Hidden: true, Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			root.InitDefaultVersionFlag()
			escapeHelp(root)
			header := &doc.GenManHeader{Source: "sandhold " + buildVersion(), Manual: "sandhold manual"}
			return doc.GenManTree(root, header, args[0])
		},
	}
}

// escapeHelp keeps the help's text literal, since the generator reads it as Markdown.
func escapeHelp(cmd *cobra.Command) {
	if cmd.Name() == "completion" { // This one is cobra's, and is Markdown.
		return
	}
	cmd.Long = strings.NewReplacer(`*`, `\*`, `_`, `\_`, `<`, `\<`, `[`, `\[`).Replace(cmd.Long)
	for _, sub := range cmd.Commands() {
		escapeHelp(sub)
	}
}
