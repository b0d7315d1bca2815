package kubernetes

import (
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	// detailsAnnotation has the details of the marker's holds. No guard reads or protects it.
	detailsAnnotation = "sandhold.github.io/hold-details"
	// closedDetailsBytes is small, since every list of the namespace carries the annotation.
	closedDetailsBytes = 16 << 10
	// spareBytes is the room that details leave for other writers of annotations.
	spareBytes = 4 << 10
)

func (e edit) setDetails(limit drivers.DetailsLimit, records []schema.Record) {
	e.annotations[detailsAnnotation] = nil
	if text := drivers.EncodeDetails(limit, records...); text != "" {
		e.annotations[detailsAnnotation] = text
	}
}

// fitDetails cuts the details down to the room that the other annotations leave once e is
// applied to m. So they never make a patch fail.
func (e edit) fitDetails(m *metadata) {
	after := e.annotated(m)
	details := after[detailsAnnotation]
	delete(after, detailsAnnotation)
	room := validation.TotalAnnotationSizeLimitB - spareBytes - len(detailsAnnotation)
	for key, value := range after {
		room -= len(key) + len(value)
	}
	if details != "" && len(details) > room {
		e.setDetails(drivers.DetailsLimit{Total: max(room, 1)}, drivers.DecodeDetails(details))
	}
}
