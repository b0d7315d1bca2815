package kubernetes

import (
	"cmp"
	"encoding/hex"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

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
	// longestGrace keeps the grace period that a pod declares from overflowing a deadline.
	longestGrace = 365 * 24 * time.Hour
)

type metadata struct {
	Namespace         string
	Name              string
	UID               string
	ResourceVersion   string
	Generation        int64
	CreationTimestamp time.Time
	DeletionTimestamp time.Time
	Labels            map[string]string
	Annotations       map[string]string
	OwnerReferences   []metav1.OwnerReference
}

func (m *metadata) deleting() bool { return !m.DeletionTimestamp.IsZero() }

// controller returns the object of the given kind that controls this one.
func (m *metadata) controller(group, kind string) (name, uid string, ok bool) {
	for _, owner := range m.OwnerReferences {
		if owner.Controller != nil && *owner.Controller && isKind(owner, group, kind) {
			return owner.Name, string(owner.UID), true
		}
	}
	return "", "", false
}

// isKind takes only versions that exist. The garbage collector removes a reference to an
// owner that is not there, but not one whose version it cannot look up.
func isKind(owner metav1.OwnerReference, group, kind string) bool {
	ownerGroup, version, _ := strings.Cut(owner.APIVersion, "/")
	return owner.Kind == kind && ownerGroup == group && (version == beta || version == alpha)
}

type sandbox struct {
	metadata `json:"metadata"`

	APIVersion string
	Spec       struct {
		lifecycle
		OperatingMode schema.Mode
		Replicas      *int
		PodTemplate   struct {
			Metadata struct{ Labels map[string]string }
			Spec     podSpec
		}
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

// claimName returns the claim that the Sandbox says it belongs to, or "". See [bind].
func (s *sandbox) claimName() string {
	name, _, _ := s.controller(claimGroup, "SandboxClaim")
	return name
}

func (s *sandbox) place() place { return place{namespace: s.Namespace, name: s.Name} }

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

// podNames returns the names at which the controller looks for the Sandbox's pod. It drops
// the annotation when it suspends, so a pod with the Sandbox's own name always counts.
func (s *sandbox) podNames() []string {
	if name := s.Annotations[podNameAnnotation]; name != s.Name && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return []string{name, s.Name}
	}
	return []string{s.Name}
}

// nameHash is how the controllers fit a name into a label.
func nameHash(name string) string {
	hash := fnv.New32a()
	hash.Write([]byte(name))
	return hex.EncodeToString(hash.Sum(nil))
}

// podSelector selects the pods that the controller made for the named Sandbox.
func podSelector(name string) string { return nameHashLabel + "=" + nameHash(name) }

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

// has reports whether the claim and the Sandbox name each other.
func (c *claim) has(s *sandbox) bool {
	_, uid, _ := s.controller(claimGroup, "SandboxClaim")
	return uid == c.UID && s.Name == c.sandboxName()
}

type pod struct {
	metadata `json:"metadata"`

	Spec   podSpec
	Status struct{ ContainerStatuses, InitContainerStatuses, EphemeralContainerStatuses []struct{ ImageID string } }
}

// sandbox returns the Sandbox that controls the pod.
func (p *pod) sandbox() (name, uid string, ok bool) { return p.controller(sandboxGroup, "Sandbox") }

func (p *pod) ownedBy(s *sandbox) bool {
	_, uid, _ := p.sandbox()
	return uid == s.UID
}

// orphanOf reports whether the controller made the pod for a Sandbox of that name, and no
// Sandbox owns it now. That is what kubectl delete --cascade=orphan leaves.
func (p *pod) orphanOf(name string) bool {
	_, _, owned := p.sandbox()
	return !owned && p.Labels[nameHashLabel] == nameHash(name)
}

type podSpec struct {
	TerminationGracePeriodSeconds *int64
	Containers                    []struct {
		Image        string
		VolumeMounts []struct{ Name, MountPath string }
	}
	InitContainers, EphemeralContainers []struct{ Image string }
	Volumes                             []struct {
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
	return time.Duration(min(*p.TerminationGracePeriodSeconds, int64(longestGrace/time.Second))) * time.Second
}

type volumeClaim struct {
	metadata `json:"metadata"`
}
