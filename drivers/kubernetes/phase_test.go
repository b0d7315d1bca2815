package kubernetes

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandhold/sandhold/schema"
)

// Each row is a moment that is hard to catch on a cluster, or that only an older
// controller shows. A condition reads TYPE=STATUS/REASON, after "stale:" if it is.
func TestThePhaseFollowsTheTable(t *testing.T) {
	now := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	for facts, want := range map[string]schema.Phase{
		"Hibernated Suspended=True/PodTerminated":               schema.Unknown,
		"Suspended deleting pod Suspended=True/PodTerminated":   schema.Deleting,
		"Suspended pod pod Ready=False/MultiplePods":            schema.Failed,
		"Running past foreign Ready=False/SandboxExpired":       schema.Failed,
		"Running past pod Ready=False/SandboxExpired":           schema.Stopping,
		"Running past pod Ready=True/DependenciesReady":         schema.Stopping,
		"Running past Ready=False/DependenciesNotReady":         schema.Stopping,
		"Running past stale:Ready=False/SandboxExpired":         schema.Expired,
		"Running Ready=False/SandboxExpired":                    schema.Expired,
		"Suspended past Suspended=True/PodTerminated":           schema.Expired,
		"Running stale:Ready=False/SandboxExpired":              schema.Starting,
		"Suspended terminating Suspended=True/PodTerminated":    schema.Stopping,
		"Suspended stale:Suspended=True/PodTerminated":          schema.Stopping,
		"Suspended Suspended=False/PodTerminating":              schema.Stopping,
		"Suspended Ready=False/SandboxSuspended":                schema.Stopping,
		"Suspended Suspended=Unknown/PodStateUnknown":           schema.Unknown,
		"Running pod Ready=True/X Suspended=True/PodTerminated": schema.Running,
		"Running pod stale:Ready=True/DependenciesReady":        schema.Running,
		"Running terminating Ready=True/DependenciesReady":      schema.Starting,
		"Running Ready=True/DependenciesReady":                  schema.Starting,
		"Running pod stale:Ready=False/PodFailed":               schema.Starting,
		"Running pod Ready=False/PodSucceeded":                  schema.Failed,
		"Running Ready=False/InvalidConfiguration":              schema.Failed,
		"Running foreign Ready=False/ReconcilerError":           schema.Starting,
		"Running pod Ready=False/NewReason":                     schema.Unknown,
	} {
		s := &sandbox{metadata: metadata{Name: "box", UID: "uid", Generation: 2}}
		owned := metadata{Name: "box", OwnerReferences: []metav1.OwnerReference{
			{APIVersion: sandboxGroup + "/" + beta, Kind: "Sandbox", Name: s.Name, UID: "uid", Controller: new(true)},
		}}
		var pods []*pod
		for i, fact := range strings.Fields(facts) {
			switch {
			case i == 0:
				s.Spec.OperatingMode = schema.Mode(fact)
			case fact == "deleting":
				s.DeletionTimestamp = now
			case fact == "past":
				s.Spec.ShutdownTime = now
			case fact == "foreign":
				pods = append(pods, &pod{metadata: metadata{Name: "box"}})
			case fact == "terminating":
				owned.DeletionTimestamp = now
				fallthrough
			case fact == "pod":
				pods = append(pods, &pod{metadata: owned})
			default:
				s.Status.Conditions = append(s.Status.Conditions, parseCondition(fact, s.Generation))
			}
		}
		got := describe(binding{sandbox: s}, newSurroundings(pods, nil), now)
		if got.Phase != want || got.Stopped() && len(pods) > 0 {
			t.Errorf("%s gives %s (%s), want %s", facts, got.Phase, got.Detail, want)
		}
		for _, c := range got.Conditions {
			if c.Status == "True" && (c.Type == conditionReady) != (got.Phase == schema.Running) || c.Status == "True" && c.Type == conditionSuspended && !got.Stopped() {
				t.Errorf("%s is %s, yet shows %+v", facts, got.Phase, c)
			}
		}
	}
}

func parseCondition(fact string, generation int64) metav1.Condition {
	fact, stale := strings.CutPrefix(fact, "stale:")
	if stale {
		generation--
	}
	words := strings.FieldsFunc(fact, func(r rune) bool { return r == '=' || r == '/' })
	return metav1.Condition{Type: words[0], Status: metav1.ConditionStatus(words[1]), Reason: words[2], ObservedGeneration: generation}
}
