package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// deleteAnnotation, set to the object's UID, tells the guard that sandhold is deleting it.
const deleteAnnotation = "sandhold.github.io/delete"

func (e edit) setMode(s *sandbox, mode schema.Mode) {
	switch {
	case s.mode() == mode:
	case !s.scalesByReplicas():
		e.spec["operatingMode"] = mode
	case mode == schema.ModeRunning:
		e.spec["replicas"] = 1
	default:
		e.spec["replicas"] = 0
	}
}

// askToStop adds to e what suspends the Sandbox, and notes which volumes it has.
func (l *located) askToStop(ctx context.Context, e edit) {
	e.setMode(l.sandbox, schema.ModeSuspended)
	_, recorded := l.sandbox.Annotations[volumesAnnotation]
	if l.sandbox.mode() != schema.ModeSuspended || !recorded && !e.empty() {
		l.recordVolumes(ctx, e)
	}
}

// Suspend takes a member out of its warm pool only if it is held. The pool would delete
// and replace one that it finds stopped.
func (d *driver) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	return d.change(ctx, sb.Ref, func(l *located) error {
		if l.sandbox == nil {
			return nil
		}
		e := newEdit()
		if slices.ContainsFunc(l.sandboxRecords(), isActive) {
			e.leavePool(l.sandbox)
		} else if pool := l.sandbox.pool(); pool != "" {
			return errPooled(pool)
		}
		l.askToStop(ctx, e)
		hastenErr := l.hasten(ctx, grace)
		if errors.Is(hastenErr, errChanged) {
			return hastenErr
		}
		err := l.patchSandbox(ctx, e)
		if apierrors.IsInvalid(err) { // Its annotations may leave no room for ours.
			delete(e.annotations, volumesAnnotation)
			err = l.patchSandbox(ctx, e)
		}
		if err != nil {
			return err
		}
		if hastenErr != nil {
			return fmt.Errorf("it is stopping, but with its pod's own grace period: %w", hastenErr)
		}
		return l.deleteNeglectedPods(ctx)
	})
}

func (d *driver) Hasten(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	return d.change(ctx, sb.Ref, func(l *located) error {
		if l.sandbox == nil {
			return nil
		}
		return l.hasten(ctx, grace)
	})
}

// hasten deletes the pods whose own grace period is longer. It must come before the
// controller's delete, because the kubelet keeps the grace period of the first delete.
func (l *located) hasten(ctx context.Context, grace time.Duration) error {
	if l.sandbox.pool() != "" { // A pool deletes a member that has lost its pod.
		e := newEdit()
		e.leavePool(l.sandbox)
		if err := l.patchSandbox(ctx, e); err != nil {
			return err
		}
	}
	// Zero would remove the pod's object while its containers still run.
	seconds := max(1, int64(math.Ceil(grace.Seconds())))
	return l.deletePods(ctx, &seconds, func(p *pod) bool { return grace < p.Spec.grace() })
}

// deleteNeglectedPods does the controller's work where that refuses to: for a Sandbox that
// is being deleted, which a finalizer can prolong for ever, and for one with several pods.
func (l *located) deleteNeglectedPods(ctx context.Context) error {
	ready, _ := l.sandbox.condition(conditionReady)
	if !l.sandbox.deleting() && ready.Reason != reasonMultiplePods {
		return nil
	}
	return l.deletePods(ctx, nil, func(*pod) bool { return true })
}

// deletePods deletes the chosen pods that the Sandbox owns. Without graceSeconds, each has its own.
func (l *located) deletePods(ctx context.Context, graceSeconds *int64, chosen func(*pod) bool) error {
	pods, err := l.readPods(ctx)
	if err != nil {
		return err
	}
	for _, p := range pods {
		if !p.ownedBy(l.sandbox) || p.deleting() || !chosen(p) {
			continue
		}
		options := metav1.DeleteOptions{GracePeriodSeconds: graceSeconds, Preconditions: metav1.NewUIDPreconditions(p.UID)}
		if err := l.delete(ctx, l.pods, p.Name, options); err != nil && !errors.Is(err, errChanged) {
			return err
		}
		l.wrote = true
	}
	return nil
}

func (d *driver) Resume(ctx context.Context, sb drivers.Sandbox) error {
	return d.changeSeen(ctx, sb, func(l *located) error {
		switch expiry := l.expiry(d.now()); {
		case expiry.Deleting:
			return drivers.NoEffect(errors.New("it is being deleted"))
		case expiry.Expired:
			return drivers.NoEffect(errors.New("it has expired: move its shutdownTime first"))
		}
		e := newEdit()
		if e.setMode(l.sandbox, schema.ModeRunning); !e.empty() {
			e.annotations[volumesAnnotation] = nil
		}
		return l.patchSandbox(ctx, e)
	})
}

// Delete removes a claim before its Sandbox, which it would otherwise replace.
func (d *driver) Delete(ctx context.Context, sb drivers.Sandbox) error {
	return d.change(ctx, sb.Ref, func(l *located) error {
		switch {
		case l.sandbox == nil && (l.claim == nil || sb.NativeID != ""):
			return nil // A claim that is still there has moved on to another Sandbox.
		case l.markerVersion() != sb.Version && !l.deleting():
			return drivers.ErrStale
		case sb.Phase == schema.Suspended && l.sandbox != nil && l.sandbox.mode() != schema.ModeSuspended && !l.deleting():
			return drivers.ErrStale // It was resumed meanwhile, so deleteAfterSuspended no longer applies.
		}
		// With both objects announced first, the garbage collector can finish after a crash.
		if err := l.each(func(r resource, object *metadata) error { return l.announceDelete(ctx, r, object) }); err != nil {
			return err
		}
		return l.each(func(r resource, object *metadata) error {
			err := l.delete(ctx, r, object.Name, metav1.DeleteOptions{
				PropagationPolicy: new(metav1.DeletePropagationForeground),
				Preconditions:     &metav1.Preconditions{UID: new(types.UID(object.UID)), ResourceVersion: &object.ResourceVersion},
			})
			l.wrote = l.wrote || err == nil
			return err
		})
	})
}

// announceDelete sets the annotation that lets a delete past the guard.
func (l *located) announceDelete(ctx context.Context, r resource, object *metadata) error {
	if !object.marked() {
		return nil
	}
	// If this user could not go on to delete the object, the annotation would stay and let others do so.
	if err := l.review(ctx, "delete", r, object.Name); err != nil {
		return err
	}
	e := newEdit()
	e.annotations[deleteAnnotation] = object.UID
	err := l.note(e, l.patch(ctx, r, object, e))
	if errors.Is(err, drivers.ErrForbidden) {
		return nil // A user who may only delete cannot patch. The guard judges the delete itself.
	}
	return err
}

// each visits the claim and then the Sandbox, unless absent or being deleted already.
func (l *located) each(visit func(resource, *metadata) error) error {
	if l.claim != nil && !l.claim.deleting() {
		if err := visit(l.claims, &l.claim.metadata); err != nil {
			return err
		}
	}
	if l.sandbox != nil && !l.sandbox.deleting() {
		return visit(l.sandboxes, &l.sandbox.metadata)
	}
	return nil
}

func (b binding) deleting() bool {
	return b.sandbox != nil && b.sandbox.deleting() || b.claim != nil && b.claim.deleting()
}
