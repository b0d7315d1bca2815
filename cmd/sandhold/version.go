package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

// version is set by the linker in a release build.
var version string

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  sandhold version -o json",
		Args:    arguments(0, 0),
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			a.conclude(reconcile.Failed(nil), view{
				result: map[string]string{"version": buildVersion(), "go": runtime.Version(), "platform": platform},
				text: func(p render.Printer) {
					p.Verbatim(fmt.Sprintf("sandhold %s (%s, %s)", buildVersion(), runtime.Version(), platform))
				},
			})
		},
	}
}
