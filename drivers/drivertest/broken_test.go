package drivertest_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
)

// versionless has lost its compare-and-swap: it shows no version, and acts on the current one.
type versionless struct {
	*drivertest.Fake
	outlive bool
}

func (v versionless) Info() drivers.Info {
	return drivers.Info{Endpoint: "fake://", MarkersOutlive: v.outlive}
}

func (v versionless) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	sb, err := v.Fake.Inspect(ctx, ref)
	sb.Version = ""
	return sb, err
}

func (v versionless) Resume(ctx context.Context, sb drivers.Sandbox) error {
	return v.Fake.Resume(ctx, v.Get(sb.Name))
}

// forgetful switches a revival off without saving it.
type forgetful struct{ *drivertest.Fake }

func (f forgetful) DisarmRevival(_ context.Context, sb drivers.Sandbox) error {
	f.Change(sb.Name, func(sb *drivers.Sandbox) { sb.Revival = "" })
	return nil
}

// boastful verifies a guard that another engine has.
type boastful struct {
	*drivertest.Fake
	drivers.Guarder
}

// inert sees a difference, and configures nothing.
type inert struct{ *drivertest.Fake }

func (inert) Diff(_ drivers.Sandbox, want schema.Sandbox) drivers.Difference {
	return drivers.Difference{Summary: string(want.ShutdownPolicy)}
}

func (inert) Configure(context.Context, drivers.Sandbox, schema.Sandbox) error { return nil }

// The suite fails the test that runs it, so each broken driver gets a process of its own.
func TestTheSuiteFailsABrokenDriver(t *testing.T) {
	plain, conditional := &drivertest.Fake{}, &drivertest.Fake{Conditional: true}
	stuck := stoppedClock()
	elsewhere, _ := drivers.As[drivers.Guarder](new(drivertest.Fake).WithGuard())
	cases := map[string]struct {
		harness         drivertest.Harness
		rule, complaint string
	}{
		"no version":                  {harness{conditional, versionless{conditional, false}}, "stale", "a start can pass a hold"},
		"no version, against Profile": {profiled{harness{conditional, versionless{conditional, true}}}, "stale", "a start can pass a hold"},
		"a revival that is lost":      {profiled{harness{plain, forgetful{plain}}}, "revival", `want "autostart" and none`},
		"a guard that is not there":   {harness{plain, boastful{plain, elsewhere}}, "guard", "starting a held sandbox gives <nil>"},
		"settings that are not kept":  {harness{plain, inert{plain}}, "configuring", "want a difference: false"},
		"a note that is altered":      {harness{plain, meddling{plain, trimText}}, "outlasts", "once written, Notes gives"},
		"a note in the Version":       {harness{plain, meddling{plain, moveVersion}}, "nothing_else", `moved its Version from "" to "+"`},
		"a note that is lost":         {harness{plain, overwriting{plain}}, "lose_no_note", "Notes gives"},
		"a note that stays behind":    {harness{plain, clinging{plain}}, "notes_go", "once deleted and made again"},
		"a renewal that is reported":  {harness{plain, meddling{plain, reportEveryEdit}}, "announced_note", "were reported"},
		"a note that is swept early":  {harness{plain, sweeping{plain}}, "sweep", "after Tidy"},
		"the time of an old start":    {harness{stuck, stuck}, "latest_start", "StartedAt went from"},
		"no time of a start":          {harness{plain, timeless{plain}}, "another_client", "has the StartedAt 0001"},
	}
	if name := os.Getenv("BROKEN_DRIVER"); name != "" {
		drivertest.Run(t, cases[name].harness)
		return
	}
	for name, c := range cases {
		child := exec.Command(os.Args[0], "-test.run", t.Name()+"/"+c.rule)
		child.Env = append(os.Environ(), "BROKEN_DRIVER="+name)
		output, err := child.CombinedOutput()
		if err == nil || !strings.Contains(string(output), c.complaint) {
			t.Errorf("with %s the suite gave %v, and did not say %q:\n%s", name, err, c.complaint, output)
		}
	}
}
