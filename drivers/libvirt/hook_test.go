package libvirt

import (
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

func TestTheGuardRefusesWhatItCannotRead(t *testing.T) {
	damaged := `<domain><name>vm</name><metadata><m xmlns="` + markerNamespace + `x">{</m></metadata></domain>`
	for input, want := range map[string]string{"": "cannot tell", "<network/>": "cannot tell", damaged: "vm counts as held"} {
		if err := RunGuard(t.Context(), nil, strings.NewReader(input), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", input, err, want)
		}
	}
}

func TestUninstallLeavesSomeoneElsesHook(t *testing.T) {
	opts := drivers.GuardOptions{ConfigDir: t.TempDir()}
	rig.Must(t, writeHook(drivers.GuardFile{Path: hookPath(opts), Content: "#!/bin/sh\n"}))
	d := &driver{endpoint: endpoint{transport: "unix"}}
	if steps, err := d.PlanUninstall(t.Context(), opts); err == nil || len(steps) != 0 {
		t.Errorf("got %+v, %v", steps, err)
	}
}
