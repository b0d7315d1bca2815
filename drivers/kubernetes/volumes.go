package kubernetes

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/schema"
)

// volumesAnnotation holds the UID of each PersistentVolumeClaim at the last suspend. The
// controller replaces a deleted one with an empty one of the same name, and says nothing.
const volumesAnnotation = "sandhold.github.io/volumes"

// volume is one whose files outlive the pod.
type volume struct {
	name, where string
	// claimName is set for a PersistentVolumeClaim.
	claimName string
}

func (s *sandbox) volumes() []volume {
	var volumes []volume
	addClaim := func(name, claimName string) {
		volumes = append(volumes, volume{name, "PersistentVolumeClaim " + s.Namespace + "/" + claimName, claimName})
	}
	for _, template := range s.Spec.VolumeClaimTemplates {
		addClaim(template.Metadata.Name, template.Metadata.Name+"-"+s.Name)
	}
	for _, v := range s.Spec.PodTemplate.Spec.Volumes {
		switch {
		case slices.ContainsFunc(volumes, func(known volume) bool { return known.name == v.Name }):
			// A claim template takes the place of a volume with its name.
		case v.PersistentVolumeClaim != nil:
			addClaim(v.Name, v.PersistentVolumeClaim.ClaimName)
		case v.HostPath != nil:
			volumes = append(volumes, volume{name: v.Name, where: v.HostPath.Path + " on its node"})
		case v.NFS != nil:
			volumes = append(volumes, volume{name: v.Name, where: "NFS " + v.NFS.Server + ":" + v.NFS.Path})
		}
	}
	return volumes
}

// storage says where the files are, and what a suspend does to them.
func (s *sandbox) storage() (places []string, survives string) {
	var mounts []string
	for _, v := range s.volumes() {
		places = append(places, v.where)
		for _, container := range s.Spec.PodTemplate.Spec.Containers {
			for _, mount := range container.VolumeMounts {
				if mount.Name == v.name {
					mounts = append(mounts, mount.MountPath)
				}
			}
		}
	}
	if len(mounts) == 0 {
		return places, "loses processes and all files: no persistent volume is mounted"
	}
	slices.Sort(mounts)
	return places, "keeps " + strings.Join(slices.Compact(mounts), ", ") + "; loses processes and all other files"
}

// recordVolumes adds the annotation to e. Failing to must not keep a sandbox running.
func (l *located) recordVolumes(ctx context.Context, e edit) {
	e.annotations[volumesAnnotation] = nil
	volumeClaims, _ := l.readVolumeClaims(ctx)
	uids := map[string]string{}
	for _, v := range volumeClaims {
		uids[v.Name] = v.UID
	}
	if text, err := json.Marshal(uids); err == nil && len(uids) > 0 {
		e.annotations[volumesAnnotation] = string(text)
	}
}

func (s *sandbox) volumeWarnings(near surroundings) []string {
	var recorded map[string]string
	if s.mode() != schema.ModeSuspended || s.deleting() || json.Unmarshal([]byte(s.Annotations[volumesAnnotation]), &recorded) != nil {
		return nil
	}
	var warnings []string
	for _, v := range s.volumes() {
		switch now := near.volumeClaims[v.claimName]; {
		case recorded[v.claimName] == "":
		case now == nil || now.deleting():
			warnings = append(warnings, v.where+" was deleted while the sandbox was suspended: its files are lost")
		case now.UID != recorded[v.claimName]:
			warnings = append(warnings, v.where+" was replaced while the sandbox was suspended: it may not have the old files")
		}
	}
	return warnings
}
