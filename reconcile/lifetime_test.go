package reconcile_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

const day = 24 * time.Hour

// member adds a sandbox of the group "dev" that was created, and perhaps stopped, so long ago.
func (y *yard) member(name string, created, stopped time.Duration) {
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: schema.Running, Labels: map[string]string{"tier": "dev"}, Created: time.Now().Add(-created)}
	if stopped > 0 {
		sb.Phase, sb.StoppedAt = schema.Suspended, time.Now().Add(-stopped)
	}
	y.fake.Add(sb)
}

func dev(policy schema.Sandbox) schema.Desired {
	policy.Key, policy.Address.Target, policy.Match = "dev", "docker", &schema.Match{Labels: map[string]string{"tier": "dev"}}
	return declaring(policy)
}

func rowsOf(report *reconcile.Report) string {
	var rows []string
	for _, c := range report.Changes {
		rows = append(rows, string(c.Action)+" "+c.Address.Name)
	}
	for _, due := range report.Due {
		rows = append(rows, string(due.Action)+" "+due.Address.Name+" in "+time.Until(due.Time).String())
	}
	return strings.Join(rows, ", ")
}

func TestAPlanShowsAndPredictsLifetimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		y := newYard(t)
		y.member("young", day, 0)
		y.member("old", 4*day, 0)
		y.member("idle", 2*day, day)
		files := dev(schema.Sandbox{MaxAge: 3 * day, DeleteAfterSuspended: 7 * day})
		for ahead, want := range map[time.Duration]string{
			0:       "suspend old, suspend idle in 24h0m0s, suspend young in 48h0m0s, delete idle in 144h0m0s",
			6 * day: "delete idle, suspend old, suspend young",
		} {
			plan, err := y.Plan(t.Context(), files, reconcile.Options{At: time.Now().Add(ahead)})
			if y.must(err); rowsOf(&plan.Report) != want {
				t.Errorf("in %s the plan has: %s", ahead, rowsOf(&plan.Report))
			}
		}
		if code := codeOf(y.Resume(t.Context(), files, reconcile.ResumeRequest{Scope: reconcile.Scope{Names: []string{"docker/old"}}})); code != reconcile.CodeAgainstFiles {
			t.Errorf("resuming what is too old gives %q", code)
		}
	})
}

func TestDeletionsByLifetimeCountAsChangesAndAreCheckedAgain(t *testing.T) {
	y := newYard(t)
	y.member("woken", 9*day, 8*day)
	y.member("forgotten", 9*day, 8*day)
	files := dev(schema.Sandbox{DeleteAfterSuspended: 7 * day})
	if code := codeOf(y.Converge(t.Context(), files, reconcile.Options{MaxChanges: new(1)})); code != reconcile.CodeTooManyChanges {
		t.Errorf("two deletions under a limit of one give %q", code)
	}
	plan, err := y.Plan(t.Context(), files, reconcile.Options{})
	y.must(err)
	var saved bytes.Buffer
	y.must(plan.Save(&saved))

	y.fake.Change("woken", func(sb *drivers.Sandbox) { sb.StoppedAt = time.Now() })
	loaded, _ := y.LoadPlan(t.Context(), &saved, reconcile.Options{})
	for _, stale := range []*reconcile.Plan{loaded, plan} {
		if code := codeOf(y.Apply(t.Context(), stale)); code != reconcile.CodeStale {
			t.Errorf("a plan to delete what has run since gives %q", code)
		}
		y.expect("woken", schema.Suspended)
		y.expect("forgotten", schema.Missing)
	}
}

func TestLifetimesSpareWhatWasHeldOrHasNoKnownTimes(t *testing.T) {
	y := newYard(t)
	y.member("once-held", 9*day, 8*day)
	y.member("pooled", 9*day, 8*day)
	y.member("timeless", 9*day, 8*day)
	y.fake.Change("pooled", func(sb *drivers.Sandbox) { sb.Exempt = "it waits in a pool" })
	y.fake.Change("timeless", func(sb *drivers.Sandbox) { sb.Created, sb.StoppedAt = time.Time{}, time.Time{} })
	closed := schema.Record{Name: "once-held", Hold: schema.Hold{ID: "H1", State: schema.Closed}}
	y.must(y.fake.Mark(t.Context(), y.fake.Get("once-held"), []schema.Record{closed}))
	for _, policy := range []schema.Sandbox{{MaxAge: day, ShutdownPolicy: schema.Delete}, {DeleteAfterSuspended: day}} {
		report, err := y.Converge(t.Context(), dev(policy), reconcile.Options{})
		y.must(err)
		for _, name := range []string{"once-held", "pooled", "timeless"} {
			y.expect(name, schema.Suspended)
		}
		if last := len(report.Problems) - 1; last < 0 || !strings.Contains(report.Problems[last].Message, "does not say when") {
			t.Errorf("the warnings are %v", report.Problems)
		}
	}
}

func TestAGroupsShutdownTimePassesOverExemptMembers(t *testing.T) {
	y := newYard(t)
	y.member("job", 9*day, 8*day)
	y.fake.Change("job", func(sb *drivers.Sandbox) { sb.Exempt = "it is a one-off" })
	desired := dev(schema.Sandbox{ShutdownTime: time.Unix(1, 0), ShutdownPolicy: schema.Delete})
	report, err := y.Status(t.Context(), desired, reconcile.StatusRequest{})
	if y.must(err); !report.Sandboxes[0].ShutdownTime.IsZero() {
		t.Errorf("status says that it expires at %s", report.Sandboxes[0].ShutdownTime)
	}
	_, err = y.Resume(t.Context(), desired, reconcile.ResumeRequest{Scope: reconcile.Scope{Names: []string{"docker/job"}}})
	y.must(err)
	y.expect("job", schema.Running)
}

func TestABackEndsOwnDeletionAtMaxAgeIsAWarningUnlessTheFilesAskForIt(t *testing.T) {
	y := newYard(t)
	y.member("box", day, 0)
	y.fake.Change("box", func(sb *drivers.Sandbox) {
		sb.Warnings = []string{"at " + sb.Created.Add(3*day).UTC().Format(time.RFC3339) + " the cluster deletes it"}
	})
	for policy, want := range map[schema.ShutdownPolicy]int{"": 1, schema.Delete: 0} {
		plan, err := y.Plan(t.Context(), dev(schema.Sandbox{MaxAge: 3 * day, ShutdownPolicy: policy}), reconcile.Options{})
		if y.must(err); len(plan.Problems) != want {
			t.Errorf("under the policy %q the warnings are %v", policy, plan.Problems)
		}
	}
}

func TestOneGroupsDeleteDoesNotApplyAtAnothersTime(t *testing.T) {
	y := newYard(t)
	y.member("box", day, 0)
	files := dev(schema.Sandbox{MaxAge: 3 * day, ShutdownPolicy: schema.Delete})
	other := files.Sandboxes[0]
	other.Key, other.MaxAge, other.ShutdownPolicy, other.ShutdownTime = "trial", 0, "", time.Now().Add(-time.Hour)
	files.Sandboxes = append(files.Sandboxes, other)
	if code := codeOf(y.Converge(t.Context(), files, reconcile.Options{})); code != reconcile.CodeInvalidFiles {
		t.Errorf("got %q", code)
	}
	y.expect("box", schema.Running)
}

// The lifetimes are short, since the watcher's polls of the state make each simulated day slow.
func TestWatchWakesForLifetimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		y := newYard(t)
		y.member("aging", 0, 0)
		y.member("idle", 0, time.Second)
		y.watch(reconcile.WatchConfig{Resync: day}, dev(schema.Sandbox{MaxAge: 30 * time.Minute, DeleteAfterSuspended: 70 * time.Minute}))
		for _, step := range []struct {
			wait        time.Duration
			aging, idle schema.Phase
		}{
			{29 * time.Minute, schema.Running, schema.Suspended},
			{2 * time.Minute, schema.Suspended, schema.Suspended},
			{40 * time.Minute, schema.Suspended, schema.Missing},
		} {
			time.Sleep(step.wait)
			y.expect("aging", step.aging)
			y.expect("idle", step.idle)
		}
	})
}

func TestAScheduleThatOnlySuspendsStartsNothing(t *testing.T) {
	y := newYard(t)
	y.member("up", day, 0)
	y.member("down", day, time.Hour)
	window, err := schema.ParseWindow("07:00-19:00")
	y.must(err)
	files := dev(schema.Sandbox{Schedule: &schema.Schedule{TimeZone: time.UTC, Running: []schema.Window{window}, SuspendOnly: true}})
	for hour, want := range map[int]string{12: "", 19: "suspend up"} {
		plan, err := y.Plan(t.Context(), files, reconcile.Options{At: time.Date(2027, 1, 4, hour, 0, 0, 0, time.UTC)})
		if y.must(err); rowsOf(&plan.Report) != want {
			t.Errorf("at %d the plan has: %s", hour, rowsOf(&plan.Report))
		}
	}
}

func TestImportWritesOneGroupForAService(t *testing.T) {
	y := newYard(t)
	replica := func(name, service string, phase schema.Phase) {
		labels := map[string]string{"project": "shop", "service": service, "number": name}
		y.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: phase, Labels: labels, ReplicaLabels: []string{"project", "service"}})
	}
	replica("web-1", "web", schema.Running)
	replica("web-2", "web", schema.Running)
	replica("db-1", "db", schema.Running)
	replica("db-2", "db", schema.Suspended)
	y.add("lone", "")
	imported, err := y.Import(t.Context(), schema.Desired{}, "docker", true)
	y.must(err)
	var entries []string
	for _, entry := range imported.Sandboxes {
		entries = append(entries, entry.Key+"="+string(entry.Mode))
	}
	replica("web-3", "web", schema.Suspended)
	plan, err := y.Plan(t.Context(), imported, reconcile.Options{})
	if y.must(err); strings.Join(entries, " ") != "lone=Running shop-db= shop-web=Running" || rowsOf(&plan.Report) != "resume web-3" {
		t.Errorf("the entries %s give the plan: %s", entries, rowsOf(&plan.Report))
	}
}

func TestAPlanDeletesNoMemberThatHasBeenPinnedSince(t *testing.T) {
	for _, policy := range []schema.Sandbox{{MaxAge: day, ShutdownPolicy: schema.Delete}, {DeleteAfterSuspended: day}} {
		y := newYard(t)
		y.member("pinned", 9*day, 8*day)
		y.member("forgotten", 9*day, 8*day)
		files := dev(policy)
		files.Sandboxes[0].Match.Except = &schema.Match{Labels: map[string]string{"pinned": "true"}}
		plan, err := y.Plan(t.Context(), files, reconcile.Options{})
		y.must(err)
		var saved bytes.Buffer
		y.must(plan.Save(&saved))

		y.fake.Change("pinned", func(sb *drivers.Sandbox) { sb.Labels = map[string]string{"tier": "dev", "pinned": "true"} })
		loaded, _ := y.LoadPlan(t.Context(), &saved, reconcile.Options{})
		for _, stale := range []*reconcile.Plan{loaded, plan} {
			if code := codeOf(y.Apply(t.Context(), stale)); code != reconcile.CodeStale {
				t.Errorf("the plan gives %q", code)
			}
			y.expect("pinned", schema.Suspended)
			y.expect("forgotten", schema.Missing)
		}
	}
}
