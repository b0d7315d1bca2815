package kubernetes

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// surroundings indexes the pods and PersistentVolumeClaims of a namespace.
type surroundings struct {
	podsByName  map[string]*pod
	podsByOwner map[string][]*pod
	// orphans are the pods that no Sandbox owns, by the hash of a Sandbox's name that they carry.
	orphans      map[string][]*pod
	volumeClaims map[string]*volumeClaim
}

func newSurroundings(pods []*pod, volumeClaims []*volumeClaim) surroundings {
	near := surroundings{map[string]*pod{}, map[string][]*pod{}, map[string][]*pod{}, map[string]*volumeClaim{}}
	for _, p := range pods {
		near.podsByName[p.Name] = p
		if _, uid, ok := p.sandbox(); ok {
			near.podsByOwner[uid] = append(near.podsByOwner[uid], p)
		} else if hash := p.Labels[nameHashLabel]; hash != "" {
			near.orphans[hash] = append(near.orphans[hash], p)
		}
	}
	for _, v := range volumeClaims {
		near.volumeClaims[v.Name] = v
	}
	return near
}

// podsOf returns the pods that s owns, and any other that has its pod's name or its label.
func (near surroundings) podsOf(s *sandbox) []*pod {
	pods := slices.Clip(near.podsByOwner[s.UID])
	if len(near.orphans) > 0 {
		pods = append(pods, near.orphans[nameHash(s.Name)]...)
	}
	for _, name := range s.podNames() {
		if named, ok := near.podsByName[name]; ok && !slices.Contains(pods, named) {
			pods = append(pods, named)
		}
	}
	return pods
}

// describe turns objects into an observation. It does no I/O.
func describe(b binding, near surroundings, now time.Time) drivers.Sandbox {
	s, pods, expiry := b.sandbox, near.podsOf(b.sandbox), b.expiry(now)
	sb := drivers.Sandbox{
		Ref:       b.ref(),
		Labels:    s.ownLabels(),
		PodLabels: s.Spec.PodTemplate.Metadata.Labels,
		Created:   expiry.Created,
		Version:   b.markerVersion(),
		Settings:  expiry,
		Disposal:  expiry.disposal(),
		Warnings:  slices.Concat(expiry.warnings(), s.volumeWarnings(near)),
	}
	sb.Phase, sb.Detail = phaseOf(b, pods, now)
	sb.Idle = sb.Phase == schema.Deleting && len(pods) == 0
	sb.Conditions = conditionsOf(s, sb.Phase)
	sb.Storage, sb.Survives = s.storage()
	if b.claim != nil {
		sb.Alias, sb.ClaimLabels = s.place().String(), b.claim.Labels
	}
	if len(pods) > 0 && pods[0].ownedBy(s) {
		sb.LivePodLabels = pods[0].Labels
	}
	if (sb.Phase == schema.Suspended || sb.Phase == schema.Expired) && !b.awaitsClaim() {
		sb.StoppedAt = stoppedAt(s)
	}
	if sb.Phase == schema.Running {
		sb.StartedAt = startedAt(s, pods)
	}
	if pool := s.pool(); pool != "" {
		sb.Owner, sb.OwnerYields = poolKind+" "+pool, true
		sb.Exempt = "it waits unclaimed in " + sb.Owner
	}

	// The template may have been edited since the pod was made from it.
	spec := s.Spec.PodTemplate.Spec
	if len(pods) > 0 {
		spec = pods[0].Spec
	}
	sb.Grace = spec.grace()
	for _, container := range spec.Containers {
		sb.Images = append(sb.Images, container.Image)
	}
	sb.MoreImages = moreImages(spec, pods)
	return sb
}

func moreImages(spec podSpec, pods []*pod) (images []string) {
	for _, container := range slices.Concat(spec.InitContainers, spec.EphemeralContainers) {
		images = append(images, container.Image)
	}
	for _, p := range pods {
		for _, status := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses, p.Status.EphemeralContainerStatuses) {
			if status.ImageID != "" {
				images = append(images, strings.TrimPrefix(status.ImageID, "docker-pullable://"))
			}
		}
	}
	return images
}

// startedAt returns when the Sandbox became Ready, so that pulling an image is not idle time.
// If the pod is newer than that, its creation counts instead. The cluster rounds times down to seconds.
func startedAt(s *sandbox, pods []*pod) time.Time {
	ready, _ := s.condition(conditionReady)
	last := ready.LastTransitionTime.Time
	for _, p := range pods {
		if p.CreationTimestamp.After(last) {
			last = p.CreationTimestamp
		}
	}
	return last.Add(time.Second).UTC()
}

// stoppedAt returns the last time that any condition changed. No single condition gives the
// right time with every controller: before v0.5.4 Suspended stays True through a resume, and an
// expiry does not update it. The result is zero unless a condition says that the pod has ended.
func stoppedAt(s *sandbox) time.Time {
	var last time.Time
	var podEnded bool
	for _, c := range s.Status.Conditions {
		suspended := c.Type == conditionSuspended && c.Status == metav1.ConditionTrue && s.mode() == schema.ModeSuspended
		expired := c.Type == conditionScheduled && c.Reason == reasonExpired
		podEnded = podEnded || suspended || expired
		if c.LastTransitionTime.After(last) {
			last = c.LastTransitionTime.UTC()
		}
	}
	if !podEnded {
		return time.Time{}
	}
	return last
}

func describeRemains(ref drivers.Ref, p *pod) drivers.Sandbox {
	return drivers.Sandbox{
		Ref: ref, Phase: schema.Deleting, Grace: p.Spec.grace(),
		Detail: "its Sandbox is deleted, but pod " + p.Name + " remains",
	}
}
