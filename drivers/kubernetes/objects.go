package kubernetes

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// The types here hold only the fields that the driver reads. What is not decoded, such
// as a container's environment, cannot be echoed.

const (
	podNameAnnotation = "agents.x-k8s.io/pod-name"
	nameHashLabel     = "agents.x-k8s.io/sandbox-name-hash"
	// assignedKey is the annotation, formerly the label, by which a claim names its Sandbox.
	assignedKey = "agents.x-k8s.io/sandbox-name"

	defaultGrace = 30 * time.Second
)

type metadata struct {
	Namespace         string
	Name              string
	UID               string
	ResourceVersion   string
	Generation        int64
	DeletionTimestamp time.Time
	Labels            map[string]string
	Annotations       map[string]string
	OwnerReferences   []metav1.OwnerReference
}

func (m *metadata) deleting() bool { return !m.DeletionTimestamp.IsZero() }

// controller returns the object of the given kind that controls this one.
func (m *metadata) controller(group, kind string) (name, uid string, ok bool) {
	for _, owner := range m.OwnerReferences {
		if owner.Controller != nil && *owner.Controller && owner.Kind == kind && strings.HasPrefix(owner.APIVersion, group+"/") {
			return owner.Name, string(owner.UID), true
		}
	}
	return "", "", false
}

type sandbox struct {
	metadata `json:"metadata"`

	APIVersion string
	Spec       struct {
		lifecycle
		OperatingMode        schema.Mode
		Replicas             *int
		PodTemplate          struct{ Spec podSpec }
		VolumeClaimTemplates []struct{ Metadata struct{ Name string } }
	}
	Status struct{ Conditions []metav1.Condition }
}

// lifecycle is when a Sandbox or a claim expires, and what becomes of it then.
type lifecycle struct {
	ShutdownTime   time.Time
	ShutdownPolicy schema.ShutdownPolicy
	// TTLSecondsAfterFinished exists only on a claim.
	TTLSecondsAfterFinished *int
}

func (l lifecycle) past(now time.Time) bool {
	return !l.ShutdownTime.IsZero() && !now.Before(l.ShutdownTime)
}

func (s *sandbox) place() place {
	if name, _, ok := s.controller(claimGroup, "SandboxClaim"); ok {
		return place{s.Namespace, name, true}
	}
	return s.ownPlace()
}

func (s *sandbox) ownPlace() place { return place{namespace: s.Namespace, name: s.Name} }

func (s *sandbox) ref() drivers.Ref { return drivers.Ref{Name: s.place().String(), NativeID: s.UID} }

// pool returns the SandboxWarmPool in which the Sandbox waits for a claim, or "".
func (s *sandbox) pool() string {
	name, _, _ := s.controller(claimGroup, "SandboxWarmPool")
	return name
}

func (s *sandbox) scalesByReplicas() bool { return s.APIVersion == sandboxGroup+"/"+alpha }

func (s *sandbox) mode() schema.Mode {
	if s.scalesByReplicas() && s.Spec.Replicas != nil && *s.Spec.Replicas == 0 {
		return schema.ModeSuspended
	}
	return cmp.Or(s.Spec.OperatingMode, schema.ModeRunning)
}

// condition returns the zero value if there is none of that type.
func (s *sandbox) condition(conditionType string) (_ metav1.Condition, fresh bool) {
	i := slices.IndexFunc(s.Status.Conditions, func(c metav1.Condition) bool { return c.Type == conditionType })
	if i < 0 {
		return metav1.Condition{}, false
	}
	return s.Status.Conditions[i], s.Status.Conditions[i].ObservedGeneration == s.Generation
}

func (s *sandbox) podName() string { return cmp.Or(s.Annotations[podNameAnnotation], s.Name) }

// podSelector selects the pods that the controller made for the named Sandbox.
func podSelector(name string) string {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return fmt.Sprintf("%s=%08x", nameHashLabel, hash.Sum32())
}

type claim struct {
	metadata `json:"metadata"`

	Spec   struct{ Lifecycle lifecycle }
	Status struct{ Sandbox struct{ Name string } }
}

func (c *claim) place() place { return place{c.Namespace, c.Name, true} }

// sandboxName is where the claim's controller looks for its Sandbox.
func (c *claim) sandboxName() string {
	return cmp.Or(c.Status.Sandbox.Name, c.Annotations[assignedKey], c.Labels[assignedKey], c.Name)
}

func (c *claim) owns(s *sandbox) bool {
	_, uid, _ := s.controller(claimGroup, "SandboxClaim")
	return uid == c.UID
}

type pod struct {
	metadata `json:"metadata"`

	Spec podSpec
}

// sandbox returns the Sandbox that controls the pod.
func (p *pod) sandbox() (name, uid string, ok bool) { return p.controller(sandboxGroup, "Sandbox") }

func (p *pod) ownedBy(s *sandbox) bool {
	_, uid, _ := p.sandbox()
	return uid == s.UID
}

type podSpec struct {
	TerminationGracePeriodSeconds *int64
	Containers                    []struct {
		Image        string
		VolumeMounts []struct{ Name, MountPath string }
	}
	Volumes []struct {
		Name                  string
		PersistentVolumeClaim *struct{ ClaimName string }
		HostPath              *struct{ Path string }
		NFS                   *struct{ Server, Path string }
	}
}

func (p podSpec) grace() time.Duration {
	if p.TerminationGracePeriodSeconds == nil {
		return defaultGrace
	}
	return time.Duration(*p.TerminationGracePeriodSeconds) * time.Second
}

type volumeClaim struct {
	metadata `json:"metadata"`
}
