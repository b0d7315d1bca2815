package server

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALineIsRepeatedAfterAMinuteAndOtherMethodsAreNeverLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := slog.New(&sparing{Handler: slog.NewTextHandler(&out, nil)})
		for port := range 61 {
			log.Warn("turned away", "method", methodLease, "peer", port)
			log.Warn("turned away", "method", "Hold")
			time.Sleep(time.Second)
		}
		if got := out.String(); strings.Count(got, "Lease") != 2 || strings.Count(got, "Hold") != 61 || !strings.Contains(got, "peer=60 earlierLinesLeftOut=59") {
			t.Error(got)
		}
	})
}
