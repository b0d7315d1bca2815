package kubernetes

import (
	"crypto/sha256"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/notes"
)

// sighting is what a watch remembers of a Sandbox, to tell a lease's renewal from any other change.
type sighting struct {
	ref drivers.Ref
	// digest covers every field that the driver reads, except the notes. It is zero if unknown.
	digest [sha256.Size]byte
	// announced has the IDs of its announced notes.
	announced []string
}

func (s *sandbox) sighting() sighting {
	seen := sighting{ref: s.statedRef()}
	rest := *s
	rest.ResourceVersion, rest.Annotations = "", map[string]string{}
	for key, value := range s.Annotations {
		switch id, isNote := noteID(key); {
		case !isNote:
			rest.Annotations[key] = value
		case notes.IsAnnounced(id):
			seen.announced = append(seen.announced, id)
		}
	}
	if text, err := json.Marshal(rest); err == nil {
		seen.digest = sha256.Sum256(text)
	}
	return seen
}

// sightingOf reads an event's Sandbox as a list would, so that the two can be compared.
func sightingOf(object *unstructured.Unstructured) sighting {
	var s sandbox
	text, err := object.MarshalJSON()
	if err != nil || json.Unmarshal(text, &s) != nil {
		return sighting{ref: (&sandbox{metadata: *metadataOf(object)}).statedRef()}
	}
	return s.sighting()
}

// isNews reports whether anything that a [drivers.Watcher] must report has changed since before.
func (s sighting) isNews(before sighting) bool {
	added := func(id string) bool { return !slices.Contains(before.announced, id) }
	return s.digest == [sha256.Size]byte{} || s.digest != before.digest || slices.ContainsFunc(s.announced, added)
}
