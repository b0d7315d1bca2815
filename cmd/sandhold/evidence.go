package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func (a *app) evidenceCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "evidence NAME --out FILE.tar.gz",
		Short: "Bundle what is known of a held sandbox",
		Long: `Writes one archive for an investigation. It has what each hold saved before its
stop, the engine's description of the sandbox, the image digests, the log, the
changed paths and the history. The file manifest.json gives each file's SHA-256,
and says what is missing or cut short, and why.

Run it on the machine that placed the hold, because only that machine has what
the hold saved. It changes nothing, and runs nothing inside the sandbox.

The values of environment variables are left out. Logs are not filtered, so they
can contain secrets.`,
		Example: `  sandhold evidence research --out research.tar.gz
  sandhold evidence docker/agent-7 --out INC-4711.tar.gz`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeNames,
	}
	cmd.RunE = a.hereOrRemote(func(ctx context.Context, w operations, desired schema.Desired, names []string) (outcome, error) {
		if out == "" || out == "-" {
			return outcome{}, usageError(cmd, "--out needs the name of a file")
		}
		var report *reconcile.Report
		err := writeNew(out, func(archive io.Writer) bool {
			report, _ = w.Evidence(ctx, desired, reconcile.EvidenceRequest{Name: names[0], Namespace: a.namespace.value()}, archive)
			return report.Err() == nil
		})
		if err != nil || report.Err() != nil {
			return outcome{report: report}, err
		}
		return outcome{report, view{result: map[string]string{"file": out}, text: func(p render.Printer) {
			for _, bundled := range report.Evidence {
				p.Bundle(out, bundled)
			}
		}}}, nil
	})
	cmd.Flags().StringVar(&out, "out", "", "the `file` to write, which must not exist")
	_ = cmd.MarkFlagRequired("out")
	return cmd
}

// writeNew creates a file that only its owner can read. The file appears complete or not at all, and never
// replaces another file. If write returns false, no file is created.
func writeNew(path string, write func(io.Writer) bool) error {
	exists := fmt.Errorf("%s exists already, and evidence replaces no file; choose another name", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".sandhold-evidence-*")
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if !write(draft) {
		return nil
	}
	if err := draft.Sync(); err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, err)
	}
	err = os.Link(draft.Name(), path)
	if _, absent := os.Lstat(path); err != nil && errors.Is(absent, fs.ErrNotExist) {
		return os.Rename(draft.Name(), path) // This file system has no hard links, as on a memory stick.
	} else if errors.Is(err, fs.ErrExist) {
		return exists
	}
	return err
}
