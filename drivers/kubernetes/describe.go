package kubernetes

import (
	"slices"
	"time"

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
		Ref:      b.ref(),
		Labels:   s.Labels,
		Version:  b.markerVersion(),
		Settings: expiry,
		Disposal: expiry.disposal(),
		Warnings: slices.Concat(expiry.warnings(), s.volumeWarnings(near)),
	}
	sb.Phase, sb.Detail = phaseOf(b, pods, now)
	sb.Idle = sb.Phase == schema.Deleting && len(pods) == 0
	sb.Conditions = conditionsOf(s, sb.Phase)
	sb.Storage, sb.Survives = s.storage()
	if b.claim != nil {
		sb.Alias = s.place().String()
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
	return sb
}

func describeRemains(ref drivers.Ref, p *pod) drivers.Sandbox {
	return drivers.Sandbox{
		Ref: ref, Phase: schema.Deleting, Grace: p.Spec.grace(),
		Detail: "its Sandbox is deleted, but pod " + p.Name + " remains",
	}
}
