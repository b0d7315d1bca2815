package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func TestALeaseIsShownWithItsHolderItsEndAndTheSuspend(t *testing.T) {
	now := time.Date(2030, 3, 4, 18, 0, 0, 0, time.UTC)
	lease := &schema.Lease{Until: now.Add(3*time.Hour + 5*time.Second), Holder: "ada", Reason: "a long run"}
	const leased = "leased by ada until 4 Mar 21:00:05 UTC"
	for _, c := range []struct {
		status          reconcile.Status
		sentence, notes string
	}{
		{reconcile.Status{}, "with no lease", ""},
		{reconcile.Status{Lease: lease}, leased, leased},
		{
			reconcile.Status{Lease: lease, SuspendTime: lease.Until.Add(time.Millisecond), Mode: schema.ModeRunning, NextChange: now.Add(time.Hour)},
			leased + ", and will be suspended when the lease ends", leased + "; to be suspended when the lease ends",
		},
		{
			reconcile.Status{Lease: &schema.Lease{Until: lease.Until}, SuspendTime: now.Add(4 * time.Hour)},
			"leased until 4 Mar 21:00:05 UTC, and will be suspended at 4 Mar 22:00:00 UTC", "leased until 4 Mar 21:00:05 UTC; to be suspended at 4 Mar 22:00:00 UTC",
		},
		{reconcile.Status{SuspendTime: now}, "with no lease, and will be suspended by the next apply or watch", "to be suspended by the next apply or watch"},
	} {
		c.status.Name, c.status.Phase = "dev", schema.Running
		var out strings.Builder
		p := render.Printer{Out: &out, Now: now}
		p.Leases(&reconcile.Report{Sandboxes: []reconcile.Status{c.status}})
		p.Overview([]reconcile.Status{c.status})
		if got := out.String(); !strings.HasPrefix(got, "dev is Running, "+c.sentence+".\n") || !strings.HasSuffix(got, strings.TrimSpace("Running  "+c.notes)+"\n") {
			t.Errorf("want %q and %q in:\n%s", c.sentence, c.notes, got)
		}
	}

	report := &reconcile.Report{Due: []reconcile.Due{{Name: "dev", Action: schema.ActionSuspend, Time: lease.Until, Lease: lease}}}
	for name, show := range map[string]func(render.Printer){
		"plan":     func(p render.Printer) { p.Plan(report) },
		"markdown": func(p render.Printer) { p.Markdown(report, "Plan") },
	} {
		var out strings.Builder
		if show(render.Printer{Out: &out, Now: now}); !strings.Contains(out.String(), leased+` "a long run"`) {
			t.Errorf("%s:\n%s", name, &out)
		}
	}
	details := printed(func(p render.Printer) { p.Now = now; p.Details(reconcile.Status{Lease: lease}) })
	if strings.Count(details, leased) != 1 || !strings.Contains(details, `leased for  "a long run"`) {
		t.Errorf("details:\n%s", details)
	}
}
