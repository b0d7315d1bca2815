package lategc

import (
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func percent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestTheUsersSettingReturnsAfterTheFirstCollection(t *testing.T) {
	if os.Getenv("GOGC") != "73" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "GOGC=73")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	if got := percent(); got != firstPercent {
		t.Fatalf("before any collection GOGC is %d, want %d", got, firstPercent)
	}
	runtime.GC()
	for percent() != 73 {
		time.Sleep(time.Millisecond)
	}
}
