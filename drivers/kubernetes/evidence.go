package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/exhibit"
)

var _ drivers.Witness = (*driver)(nil)

func (d *driver) Stakes() drivers.Stakes {
	return drivers.Stakes{
		Saves: "the pod and its logs",
		Loses: "the pod's own file system, its emptyDir volumes and its memory; Kubernetes gives no process list",
	}
}

// wholePod is a pod together with its complete JSON.
type wholePod struct {
	pod
	containers []containerStatus
	raw        json.RawMessage
}

type containerStatus struct {
	Name         string `json:"name"`
	Image        string `json:"image"`
	ImageID      string `json:"imageID"`
	RestartCount int    `json:"restartCount,omitempty"`
}

func (p *wholePod) UnmarshalJSON(raw []byte) error {
	var started struct {
		Status struct{ ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []containerStatus }
	}
	err := errors.Join(json.Unmarshal(raw, &p.pod), json.Unmarshal(raw, &started))
	p.containers = slices.Concat(started.Status.ContainerStatuses, started.Status.InitContainerStatuses, started.Status.EphemeralContainerStatuses)
	p.raw = slices.Clone(raw)
	return err
}

func (d *driver) Perishable(ctx context.Context, sb drivers.Sandbox) (all []drivers.Exhibit, _ error) {
	s, pods, err := d.wholePods(ctx, sb)
	if err != nil {
		return nil, err
	} else if len(pods) == 0 {
		return nil, errors.New("it had no pod")
	}
	for _, p := range pods {
		all = append(all,
			exhibit.JSON(drivers.Exhibit{File: "pod.json", About: "the pod"}, func(context.Context) (json.RawMessage, error) { return p.raw, nil }),
			exhibit.JSON(exhibit.Images, func(context.Context) ([]containerStatus, error) { return p.containers, nil }),
		)
		for _, container := range p.containers {
			log := exhibit.Log
			log.About = "the log of container " + container.Name
			log.Open, log.Follow = s.logOpener(p.Name, container.Name), s.logOpener(p.Name, container.Name, "follow")
			all = append(all, log)
			if container.RestartCount > 0 {
				log.About += " before its last restart"
				log.Open, log.Follow = s.logOpener(p.Name, container.Name, "previous"), nil
				all = append(all, log)
			}
		}
	}
	return all, nil
}

// wholePods has to finish before the pod is deleted, so it first tries the way that takes one request.
func (d *driver) wholePods(ctx context.Context, sb drivers.Sandbox) (scope, []*wholePod, error) {
	at, err := d.parse(cmp.Or(sb.Alias, sb.Name))
	if err != nil {
		return scope{}, nil, err
	}
	s, err := d.in(ctx, at.namespace)
	if err != nil {
		return s, nil, err
	}
	labelled, err := list[wholePod](ctx, s, s.pods, podSelector(at.name))
	pods := slices.DeleteFunc(labelled.Items, func(p *wholePod) bool { return !p.belongsTo(sb, at.name) })
	if err != nil || len(pods) > 0 {
		return s, pods, err
	}
	l, err := d.locate(ctx, sb.Ref)
	if err != nil || l.sandbox == nil {
		return s, nil, err
	}
	for _, name := range l.sandbox.podNames() {
		named, err := get[wholePod](ctx, s, s.pods, name)
		if err != nil {
			return s, nil, err
		} else if named != nil && named.belongsTo(sb, at.name) {
			pods = append(pods, named)
		}
	}
	return s, pods, nil
}

// belongsTo checks the pod's owner and not its name. Whoever may annotate a Sandbox can make it name any pod.
func (p *wholePod) belongsTo(sb drivers.Sandbox, name string) bool {
	_, uid, owned := p.sandbox()
	return owned && uid == sb.NativeID || p.orphanOf(name)
}

// logOpener returns a function that opens a log. Each option is a parameter of pods/log to set to true.
func (s scope) logOpener(pod, container string, options ...string) func(context.Context) (io.ReadCloser, error) {
	return func(ctx context.Context) (io.ReadCloser, error) {
		request := s.request(s.pods).Name(pod).SubResource("log").
			Param("container", container).Param("timestamps", "true").Param("tailLines", strconv.Itoa(drivers.LogLines))
		for _, option := range options {
			request.Param(option, "true")
		}
		log, err := request.Stream(quiet(ctx))
		if absent(s.pods, err) {
			return nil, errors.New("its pod was gone already")
		} else if err != nil {
			return nil, s.explain(err)
		}
		return log, nil
	}
}

func (d *driver) Lasting(sb drivers.Sandbox) []drivers.Exhibit {
	all := []drivers.Exhibit{
		exhibit.JSON(exhibit.Description, func(ctx context.Context) (map[string]*json.RawMessage, error) { return d.wholeObjects(ctx, sb) }),
		exhibit.Unavailable(exhibit.Changes, "Kubernetes does not tell them"),
	}
	if sb.Stopped() {
		const why = "that went with the pod, so only a hold's capture can have it"
		all = append(all, exhibit.Unavailable(exhibit.Images, why), exhibit.Unavailable(exhibit.Log, why))
	}
	return all
}

// wholeObjects returns the Sandbox, and its claim if it has one.
func (d *driver) wholeObjects(ctx context.Context, sb drivers.Sandbox) (map[string]*json.RawMessage, error) {
	l, err := d.locate(ctx, sb.Ref)
	if err != nil {
		return nil, err
	} else if l.sandbox == nil {
		return nil, errGone
	}
	objects := map[string]*json.RawMessage{}
	objects["sandbox"], err = get[json.RawMessage](ctx, l.scope, l.sandboxes, l.sandbox.Name)
	if err == nil && l.claim != nil {
		objects["claim"], err = get[json.RawMessage](ctx, l.scope, l.claims, l.claim.Name)
	}
	return objects, err
}
