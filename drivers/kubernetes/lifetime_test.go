package kubernetes

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func TestMaxAgeNeverExtendsALifeNorArmsAnothersTimer(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2027, 1, n, 0, 0, 0, 0, time.UTC) }
	until := func(n int) lifecycle { return lifecycle{ShutdownTime: day(n)} }
	d := &driver{now: func() time.Time { return day(1) }}
	for _, c := range []struct {
		seen     expiry
		declared schema.Sandbox
		want     string
	}{
		{expiry{}, schema.Sandbox{}, "shutdownTime none → 04"},
		{expiry{Sandbox: until(9)}, schema.Sandbox{ShutdownPolicy: schema.Delete}, "shutdownTime 09 → 04, shutdownPolicy Retain → Delete"},
		{expiry{Sandbox: until(2)}, schema.Sandbox{ShutdownPolicy: schema.Delete}, ""},
		{expiry{Sandbox: lifecycle{ShutdownTime: day(9), ShutdownPolicy: schema.Delete}}, schema.Sandbox{}, ""},
		{
			expiry{Sandbox: lifecycle{ShutdownTime: day(9), ShutdownPolicy: schema.Delete}}, schema.Sandbox{ShutdownPolicy: schema.Retain},
			"shutdownTime 09 → 04, shutdownPolicy Delete → Retain",
		},
		{expiry{Sandbox: until(2)}, schema.Sandbox{ShutdownTime: day(9)}, "shutdownTime 02 → 04"},
		{expiry{}, schema.Sandbox{ShutdownTime: day(3)}, "shutdownTime none → 03"},
		{expiry{Claimed: true, Claim: until(2)}, schema.Sandbox{ShutdownPolicy: schema.Delete}, "shutdownTime none → 04"},
		{expiry{Claimed: true, Claim: until(2)}, schema.Sandbox{ShutdownPolicy: schema.Retain}, "shutdownTime none → 02, the claim's shutdownTime 02 → none"},
		{
			expiry{Claimed: true, Sandbox: until(2)}, schema.Sandbox{ShutdownPolicy: schema.Delete},
			"the claim's shutdownTime none → 04, the claim's shutdownPolicy Retain → Delete",
		},
	} {
		c.seen.Created, c.declared.MaxAge = day(1), 72*time.Hour
		got := d.Diff(drivers.Sandbox{Settings: c.seen}, c.declared).Summary
		if got = strings.NewReplacer("2027-01-", "", "T00:00:00Z", "").Replace(got); got != c.want {
			t.Errorf("%+v under %+v gives %q, want %q", c.seen, c.declared, got, c.want)
		}
		if again := d.Diff(drivers.Sandbox{Settings: c.seen.with(c.declared)}, c.declared).Summary; again != "" {
			t.Errorf("after %q, there is still %q", c.want, again)
		}
	}
}

// Each condition changed an hour after the one before it.
func TestTheStopTimeIsNeverEarly(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for conditions, want := range map[string]time.Time{
		"Ready=False/SandboxSuspended Suspended=True/PodTerminated":    start.Add(time.Hour),
		"Suspended=True/PodTerminated Ready=False/SandboxSuspended":    start.Add(time.Hour), // before v0.5.4
		"Ready=False/SandboxExpired PodScheduled=False/SandboxExpired": start.Add(time.Hour),
		"Ready=False/SandboxExpired":                                   {}, // It may have been unready for long.
		"Ready=True/DependenciesReady":                                 {}, // before v0.5
	} {
		s := &sandbox{}
		s.Spec.OperatingMode = schema.ModeSuspended
		for i, fact := range strings.Fields(conditions) {
			c := parseCondition(fact, 0)
			c.LastTransitionTime.Time = start.Add(time.Duration(i) * time.Hour)
			s.Status.Conditions = append(s.Status.Conditions, c)
		}
		if got := stoppedAt(s); !got.Equal(want) {
			t.Errorf("%s gives %s, want %s", conditions, got, want)
		}
	}
}

func TestASandboxHasNoTimesUntilItsClaimNamesIt(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	s := &sandbox{metadata: metadata{Name: "pooled", CreationTimestamp: start}}
	s.Spec.OperatingMode = schema.ModeSuspended
	stopped := parseCondition("Suspended=True/PodTerminated", 0)
	stopped.LastTransitionTime.Time = start
	s.Status.Conditions = append(s.Status.Conditions, stopped)
	if sb := describe(bind(s, nil), surroundings{}, start); sb.Created.IsZero() || sb.StoppedAt.IsZero() {
		t.Errorf("without an owner it is %+v", sb)
	}
	s.OwnerReferences = []metav1.OwnerReference{{APIVersion: claimGroup + "/" + beta, Kind: "SandboxClaim", Name: "c", UID: "c", Controller: new(true)}}
	if sb := describe(bind(s, nil), surroundings{}, start); !sb.Created.IsZero() || !sb.StoppedAt.IsZero() {
		t.Errorf("just claimed it is %+v", sb)
	}
}
