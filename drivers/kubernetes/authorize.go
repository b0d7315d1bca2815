package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// releaseVerb is the right that the guard asks of whoever releases a hold, or deletes a held sandbox.
const releaseVerb = "release-hold"

// MayMark sends Mark's patches as dry runs, which pass through RBAC and the guard alike.
func (d *driver) MayMark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	if _, err := d.parse(sb.Name); errors.Is(err, drivers.ErrInvalidName) {
		return nil // An older sandhold has recorded a hold on a typo. It binds nothing.
	}
	return d.change(ctx, sb.Ref, func(l *located) error {
		l.dryRun = true
		err := l.mark(ctx, records)
		if errors.Is(err, errGone) {
			return l.mayMarkSuccessor(ctx, sb.Name, records)
		}
		return err
	})
}

// mayMarkSuccessor checks the rights for a sandbox that is gone, where there is nothing to patch.
// Its holds apply to the next sandbox of that name, so releasing them takes the same rights.
func (l *located) mayMarkSuccessor(ctx context.Context, name string, records []schema.Record) error {
	at, err := l.parse(name)
	if err != nil {
		return err
	}
	r := l.sandboxes
	if at.claimed {
		r = l.claims
	}
	if err := l.review(ctx, "patch", r, at.name); err != nil {
		return err
	}
	if !slices.ContainsFunc(records, func(r schema.Record) bool { return r.State == schema.Released }) {
		return nil
	}
	guard, err := l.probe(ctx, l.namespace)
	if err != nil || !guard.Verified {
		return err
	}
	return l.review(ctx, releaseVerb, r, at.name)
}

// review asks the API server whether the user has a right. Every user may ask that.
func (s scope) review(ctx context.Context, verb string, r resource, name string) error {
	reviews := resource{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectaccessreviews"}
	question := &unstructured.Unstructured{Object: object{
		"apiVersion": reviews.GroupVersion().String(),
		"kind":       "SelfSubjectAccessReview",
		"spec": object{"resourceAttributes": object{
			"verb": verb, "group": r.Group, "resource": r.Resource, "namespace": s.namespace, "name": name,
		}},
	}}
	answer, err := s.dynamic.Resource(reviews).Create(quiet(ctx), question, metav1.CreateOptions{})
	if err != nil {
		return drivers.NoEffect(s.explain(err))
	}
	if allowed, _, _ := unstructured.NestedBool(answer.Object, "status", "allowed"); !allowed {
		return drivers.NoEffect(forbiddenError{fmt.Errorf("this user lacks the verb %s on %s in the namespace %s: %s", verb, r.Resource, s.namespace, seeRBAC)})
	}
	return nil
}

// lacksVerb reports whether the guard's refusal is for want of [releaseVerb].
func lacksVerb(refusal string) bool {
	return strings.HasPrefix(refusal, "lifting or altering a hold") || strings.HasPrefix(refusal, "deleting the held sandbox")
}
