package kubernetes

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandhold/sandhold/drivers"
)

const (
	poolKind = "SandboxWarmPool"
	// poolLabel has the hash of a pool's name. The pool lists its members by it.
	poolLabel = "agents.x-k8s.io/warm-pool-sandbox"
)

// pool returns the SandboxWarmPool in which the Sandbox waits for a claim, or "". Anyone
// can write an owner reference, but without the label the pool does not count the Sandbox.
func (s *sandbox) pool() string {
	name, _, owned := s.controller(claimGroup, poolKind)
	if !owned || s.Labels[poolLabel] != nameHash(name) {
		return ""
	}
	return name
}

// leavePool adds to e what makes the Sandbox stand alone. It removes the label and the
// owner even if only one is there: a pool adopts or deletes an orphan that has its label,
// and the garbage collector deletes whatever a deleted pool owned.
func (e edit) leavePool(s *sandbox) {
	if _, labelled := s.Labels[poolLabel]; labelled {
		e.labels[poolLabel] = nil
	}
	isPool := func(owner metav1.OwnerReference) bool { return isKind(owner, claimGroup, poolKind) }
	if slices.ContainsFunc(s.OwnerReferences, isPool) {
		e.metadata["ownerReferences"] = slices.DeleteFunc(slices.Clone(s.OwnerReferences), isPool)
	}
}

func errPooled(pool string) error {
	return drivers.NoEffect(fmt.Errorf("it is an unclaimed member of %s %s, which would replace it if it stopped: scale the pool down, or place a hold", poolKind, pool))
}
