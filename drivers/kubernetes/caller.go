package kubernetes

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sandhold/sandhold/drivers"
)

// Caller asks what `kubectl auth whoami` does, and keeps the answer. A cluster that lacks
// that API or refuses the question has no name for the caller, and is not asked again.
func (d *driver) Caller(ctx context.Context) (string, error) {
	if name := d.caller.Load(); name != nil {
		return *name, nil
	}
	reviews := resource{Group: "authentication.k8s.io", Version: "v1", Resource: "selfsubjectreviews"}
	question := &unstructured.Unstructured{Object: object{"apiVersion": reviews.GroupVersion().String(), "kind": "SelfSubjectReview"}}
	var name string
	switch answer, err := d.dynamic.Resource(reviews).Create(quiet(ctx), question, metav1.CreateOptions{}); {
	case err == nil:
		name, _, _ = unstructured.NestedString(answer.Object, "status", "userInfo", "username")
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err):
		return "", drivers.NoEffect(d.explain(err))
	}
	d.caller.Store(&name)
	return name, nil
}
