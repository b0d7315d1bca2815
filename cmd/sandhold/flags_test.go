package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryDurationFlagTakesDays(t *testing.T) {
	var found int
	eachFlag((&app{world: thisProcess()}).root(), func(cmd *cobra.Command, flag *pflag.Flag) {
		if flag.Value.Type() != "duration" {
			return
		}
		found++
		if err := flag.Value.Set("1d12h"); err != nil || flag.Value.String() != "36h0m0s" {
			t.Errorf("%s --%s 1d12h gives %s, %v", cmd.Name(), flag.Name, flag.Value, err)
		}
	})
	if found == 0 {
		t.Error("no flag takes a duration")
	}
}
