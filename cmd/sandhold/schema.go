package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/schema/load"
)

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the schema of the files, in CUE or as JSON Schema",
		Example: `  sandhold schema > sandhold.cue
  sandhold schema -o json > sandhold.schema.json`,
		Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) (err error) {
			text := []byte(schema.CUE())
			if a.format == asJSON {
				if text, err = load.JSONSchema(); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintf(a.stdout, "%s", text)
			return err
		},
	}
}

const workerName = "evaluate-cue"

// workerCommand evaluates CUE in a child process. Unlike a goroutine, a process can be given a memory limit,
// and can be killed.
func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    workerName,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return load.ServeWorker(a.stdin, a.stdout) },
	}
}
