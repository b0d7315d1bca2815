package kubernetes

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sandhold/sandhold/drivers"
)

var _ drivers.Announcer = (*driver)(nil)

// Announce creates an Event on the Sandbox, even if a claim gives the sandbox its name.
func (d *driver) Announce(ctx context.Context, sb drivers.Sandbox, what drivers.Announcement) error {
	at, err := d.parse(cmp.Or(sb.Alias, sb.Name))
	if err != nil {
		return err
	} else if at.claimed || sb.NativeID == "" {
		return errGone
	}
	s, err := d.in(ctx, at.namespace)
	if err != nil {
		return err
	}
	kind, now := "Normal", d.now().UTC().Format(time.RFC3339)
	if what.Warning {
		kind = "Warning"
	}
	event := &unstructured.Unstructured{Object: object{
		"apiVersion": "v1", "kind": "Event", "metadata": object{"generateName": "sandhold-"},
		"involvedObject": object{
			"apiVersion": s.sandboxes.GroupVersion().String(), "kind": "Sandbox", "namespace": at.namespace, "name": at.name, "uid": sb.NativeID,
		},
		"type": kind, "reason": what.Reason, "message": what.Message,
		"source": object{"component": "sandhold"}, "reportingComponent": "sandhold",
		"firstTimestamp": now, "lastTimestamp": now, "count": int64(1),
	}}
	_, err = d.dynamic.Resource(resource{Version: "v1", Resource: "events"}).Namespace(at.namespace).Create(quiet(ctx), event, metav1.CreateOptions{})
	return d.explain(err)
}
