package kubernetes

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandhold/sandhold/schema"
)

const (
	conditionReady     = "Ready"
	conditionSuspended = "Suspended"
	conditionScheduled = "PodScheduled"

	reasonExpired      = "SandboxExpired"
	reasonMultiplePods = "MultiplePods"

	unacknowledged = "the agent-sandbox controller has not acknowledged the change"
)

// phaseOf and the three functions below it are the manual's table from object to phase.
// The first match wins.
func phaseOf(b binding, pods []*pod, now time.Time) (_ schema.Phase, detail string) {
	s, expiry := b.sandbox, b.expiry(now)
	ready, fresh := s.condition(conditionReady)
	foreign := slices.IndexFunc(pods, func(p *pod) bool { return !p.ownedBy(s) })
	switch mode := s.mode(); {
	case mode != schema.ModeRunning && mode != schema.ModeSuspended:
		return schema.Unknown, fmt.Sprintf("operatingMode %q needs a newer sandhold", mode)
	case expiry.Deleting && len(pods) > 0:
		return schema.Deleting, "pod " + pods[0].Name + " remains"
	case expiry.Deleting:
		return schema.Deleting, "no pod remains"
	case fresh && ready.Reason == reasonMultiplePods:
		return schema.Failed, "MultiplePods: it owns more than one pod, so the controller manages none of them"
	case foreign >= 0 && !pods[foreign].deleting() && (mode == schema.ModeSuspended || expiry.Expired):
		return schema.Failed, fmt.Sprintf("PodNotOwned: the controller leaves pod %s running, since this Sandbox does not own it; delete the pod", pods[foreign].Name)
	case expiry.Expired:
		return expiredPhase(s, pods)
	case mode == schema.ModeSuspended:
		return suspendedPhase(s, pods)
	default:
		return runningPhase(s, pods)
	}
}

// expiredPhase cannot wait for the condition Suspended, because the controller stops updating it at expiry.
func expiredPhase(s *sandbox, pods []*pod) (schema.Phase, string) {
	ready, _ := s.condition(conditionReady)
	suspended, _ := suspendedPhase(s, pods)
	switch {
	case len(pods) > 0:
		return schema.Stopping, "its shutdownTime has passed, and pod " + pods[0].Name + " remains"
	case ready.Reason == reasonExpired, s.mode() == schema.ModeSuspended && suspended == schema.Suspended:
		return schema.Expired, "its shutdownTime has passed"
	default:
		return schema.Stopping, "its shutdownTime has passed, which the controller has not acknowledged"
	}
}

func suspendedPhase(s *sandbox, pods []*pod) (schema.Phase, string) {
	suspended, fresh := s.condition(conditionSuspended)
	if suspended.Type == "" && s.scalesByReplicas() {
		// Before v0.5 there is no such condition, and any fresh Ready is the acknowledgement.
		_, fresh = s.condition(conditionReady)
		suspended.Status = metav1.ConditionTrue
	}
	switch {
	case len(pods) > 0 && pods[0].deleting():
		return schema.Stopping, "pod " + pods[0].Name + " is terminating"
	case !fresh:
		return schema.Stopping, unacknowledged
	case len(pods) > 0:
		return schema.Stopping, "the controller has not deleted pod " + pods[0].Name
	case suspended.Status == metav1.ConditionTrue:
		return schema.Suspended, ""
	case suspended.Status == metav1.ConditionUnknown:
		return schema.Unknown, explanation(suspended)
	default:
		return schema.Stopping, "the controller has not seen the pod go"
	}
}

func runningPhase(s *sandbox, pods []*pod) (schema.Phase, string) {
	ready, fresh := s.condition(conditionReady)
	switch {
	case slices.ContainsFunc(pods, (*pod).deleting):
		return schema.Starting, "its last pod is terminating"
	case ready.Status == metav1.ConditionTrue && len(pods) > 0:
		return schema.Running, ""
	case !fresh:
		return schema.Starting, unacknowledged
	case ready.Status == metav1.ConditionTrue:
		return schema.Starting, "it has no pod"
	}
	switch ready.Reason {
	case "PodSucceeded":
		return schema.Failed, "completed: its pod exited with status 0"
	case "PodFailed", "InvalidConfiguration":
		return schema.Failed, explanation(ready)
	case "DependenciesNotReady", "ReconcilerError", "PodTerminating":
		return schema.Starting, explanation(ready)
	default:
		return schema.Unknown, explanation(ready)
	}
}

func explanation(c metav1.Condition) string {
	if c.Message == "" {
		return c.Reason
	}
	return c.Reason + ": " + c.Message
}

// conditionsOf leaves out conditions that are stale, or that contradict the phase.
func conditionsOf(s *sandbox, phase schema.Phase) []schema.Condition {
	implied := map[string]bool{
		conditionReady:     phase == schema.Running,
		conditionSuspended: phase == schema.Suspended || phase == schema.Expired,
	}
	var conditions []schema.Condition
	for _, c := range s.Status.Conditions {
		holds, known := implied[c.Type]
		if c.ObservedGeneration == s.Generation && (!known || holds == (c.Status == metav1.ConditionTrue)) {
			conditions = append(conditions, schema.Condition{Type: c.Type, Status: string(c.Status), Reason: c.Reason, Message: c.Message})
		}
	}
	return conditions
}
