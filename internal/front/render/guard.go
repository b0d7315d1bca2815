package render

import (
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// exposure is what other clients can do to a held sandbox whose enforcement is Detected.
type exposure struct {
	// ofTarget has a %s for the target's name, and remedy is the sentence that follows it.
	ofTarget, remedy string
	// ofSandbox is the value beside "guard" in the details.
	ofSandbox string
}

// exposureOf claims that there is no guard only if nothing else explains the enforcement. A guard
// that is in force may still be unable to refuse a thaw, or to protect a name.
func exposureOf(s reconcile.Status) exposure {
	switch {
	case !s.MarkerConfirmed: // A problem says so, so the target needs no sentence.
		return exposure{ofSandbox: "none can protect it until its marker is confirmed"}
	case s.Frozen:
		return exposure{
			"No guard on %s refuses a thaw: other clients can thaw a held sandbox.",
			"sandhold watch, or the next apply, would enforce the hold again.",
			"none refuses a thaw, so other clients can thaw it; sandhold watch would enforce the hold again",
		}
	case s.Phase == schema.Missing:
		return exposure{
			"No guard on %s is known to protect the name of a sandbox that is gone.",
			"sandhold watch, or the next apply, would stop a new sandbox with a held name.",
			"none is known to protect its name; sandhold watch would stop a new sandbox with that name",
		}
	}
	return exposure{
		"No guard was found on %s: other clients can start a held sandbox.",
		"sandhold watch, or the next apply, would stop it again.",
		"none verified, so other clients can start it; sandhold watch would stop it again",
	}
}

// describeGuard is empty if guards were not verified, as in a plan.
func describeGuard(s reconcile.Status) string {
	return map[reconcile.Enforcement]string{
		reconcile.Detected:  exposureOf(s).ofSandbox,
		reconcile.Prevented: "in force, so the engine refuses to start it for any client",
	}[s.Enforcement]
}

// unguarded says, for each target, what other clients could do to its held sandboxes.
func unguarded(sandboxes []reconcile.Status) (sentences []string) {
	exposed := slices.DeleteFunc(slices.Clone(sandboxes), func(s reconcile.Status) bool {
		return !s.Held || s.Enforcement != reconcile.Detected || s.Phase == schema.Unknown || exposureOf(s).ofTarget == ""
	})
	warning := func(s reconcile.Status) string { return fmt.Sprintf(exposureOf(s).ofTarget, s.Address.Target) }
	for _, group := range alike(exposed, warning) {
		sentences = append(sentences, warning(group[0]), step+exposureOf(group[0]).remedy)
	}
	return sentences
}
