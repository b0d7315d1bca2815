package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema/load"
)

func (a *app) importCommand() *cobra.Command {
	var language, out string
	var withMode bool
	cmd := &cobra.Command{
		Use:   "import TARGET",
		Short: "Write entries for a target's undeclared sandboxes",
		Long: `Prints a file that declares the sandboxes on the target that your files lack.
A plan with that file shows no changes.

Without --with-mode, the entries have no mode, so sandhold starts and stops them
only for holds and expiry. Each Compose service becomes one group, so you can
scale the service without editing the file.`,
		Example: `  sandhold import docker --with-mode --out sandboxes/docker.yaml
  sandhold import kubernetes -A --format cue`,
		Args:              arguments(1, 1),
		ValidArgsFunction: a.completeTargets,
	}
	cmd.RunE = a.inWorkspace(func(ctx context.Context, w *workspace, args []string) (outcome, error) {
		if format := load.Format(language); format != load.YAML && format != load.CUE {
			return outcome{}, usageError(cmd, "--format is yaml or cue")
		}
		desired := a.optionalFiles(ctx)
		if errors.Is(desired.Err, load.ErrEmpty) { // In "import docker >sandboxes.yaml", the shell creates that file empty.
			desired.Err = nil
		}
		imported, found, err := w.ImportFrom(ctx, desired, reconcile.ImportRequest{Target: args[0], Namespace: a.namespace.value(), WithMode: withMode})
		if err != nil {
			return outcome{}, err
		}
		file, err := load.Encode(load.Format(language), imported)
		if err == nil && out != "" {
			err = createFile(out, file)
		}
		return outcome{found, view{result: map[string]string{"file": string(file)}, text: func(p render.Printer) {
			if out == "" {
				_, _ = p.Out.Write(file) // The printer's stream reports its errors at the end.
			} else {
				p.Linef("Wrote %s to %s.", words.Count(len(imported.Sandboxes), "entry", "entries"), out)
			}
			a.printer(a.stderr).Searched(found, len(imported.Sandboxes) == 0)
		}}}, err
	})
	cmd.Flags().StringVar(&language, "format", string(load.YAML), "yaml or cue")
	cmd.Flags().BoolVar(&withMode, "with-mode", false, "declare each sandbox's present mode too")
	cmd.Flags().StringVar(&out, "out", "", "write to this new `file` instead of printing")
	return cmd
}

// createFile never overwrites.
func createFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
