package kubernetes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const markerAnnotation = "sandhold.github.io/holds"

func (d *driver) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	l, err := d.locate(ctx, sb.Ref)
	if err != nil {
		return nil, err
	}
	return d.records(l.binding), nil
}

// records returns the claim's records, without a native ID, and then the Sandbox's.
func (d *driver) records(b binding) []schema.Record {
	return d.noteHeld(slices.Concat(b.claimRecords(), b.sandboxRecords()))
}

func (b binding) claimCarrier() carrier {
	name := b.claim.place().String()
	return newCarrier(&b.claim.metadata, "SandboxClaim", drivers.Ref{Name: name}, name)
}

func (b binding) sandboxCarrier() carrier {
	return newCarrier(&b.sandbox.metadata, "Sandbox", b.ref(), b.sandbox.place().String())
}

func (b binding) claimRecords() []schema.Record {
	if b.claim == nil || !b.claim.marked() {
		return nil
	}
	return b.claimCarrier().records()
}

func (b binding) sandboxRecords() []schema.Record {
	if b.sandbox == nil || !b.sandbox.marked() {
		return nil
	}
	return b.sandboxCarrier().records()
}

func (m *metadata) marked() bool {
	_, marked := m.Annotations[markerAnnotation]
	return marked
}

// noteHeld remembers the namespaces that have an Active hold, for VerifyGuard. It returns the records.
func (d *driver) noteHeld(records []schema.Record) []schema.Record {
	for _, r := range records {
		if isActive(r) {
			namespace, _, _ := strings.Cut(r.Name, "/")
			d.heldIn.Store(namespace, true)
		}
	}
	return records
}

func isActive(r schema.Record) bool { return r.State == schema.Active }

// hasOpenHold reports whether the object's marker has a hold that is not Closed.
func (m *metadata) hasOpenHold() bool {
	return slices.ContainsFunc(carrier{meta: m}.stored(), func(r schema.Record) bool { return r.State != schema.Closed })
}

// markerVersion is a token for the text of both markers, empty when there is none.
func (b binding) markerVersion() string {
	var texts []string
	if b.claim != nil {
		texts = b.claim.appendMarkerText(texts)
	}
	if b.sandbox != nil {
		texts = b.sandbox.appendMarkerText(texts)
	}
	if len(texts) == 0 {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}

func (m *metadata) appendMarkerText(texts []string) []string {
	if text, ok := m.Annotations[markerAnnotation]; ok {
		return append(texts, m.UID, text)
	}
	return texts
}

// Mark writes Active records first and by themselves, since the guard takes those from
// anyone and the others only from a releaser.
func (d *driver) Mark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	active := slices.DeleteFunc(slices.Clone(records), func(r schema.Record) bool {
		return !isActive(r) || slices.ContainsFunc(records, func(other schema.Record) bool { return sameHold(r, other) && !isActive(other) })
	})
	if len(active) > 0 && len(active) < len(records) {
		if err := d.mark(ctx, sb.Ref, active); err != nil {
			return err
		}
	}
	return d.mark(ctx, sb.Ref, records)
}

func sameHold(a, b schema.Record) bool { return a.Name == b.Name && a.ID == b.ID }

func (d *driver) mark(ctx context.Context, ref drivers.Ref, records []schema.Record) error {
	return d.change(ctx, ref, func(l *located) error { return l.mark(ctx, records) })
}

// mark writes the claim first. After a crash between the two writes, the next run notices that
// the Sandbox lacks the record, and marks it.
func (l *located) mark(ctx context.Context, records []schema.Record) error {
	if l.claim != nil {
		e := newEdit()
		if _, err := l.claimCarrier().mark(e, records); err != nil {
			return err
		}
		if err := l.patchClaim(ctx, e); err != nil || l.sandbox == nil {
			return err
		}
	}
	if l.sandbox == nil {
		return errGone
	}
	e := newEdit()
	held, err := l.sandboxCarrier().mark(e, records)
	if err != nil {
		return err
	}
	if held {
		e.leavePool(l.sandbox)
		l.askToStop(ctx, e)
	}
	return l.patchSandbox(ctx, e)
}

// withdrawDelete removes the annotation that lets a delete past the guard, if e changes the marker.
// Anyone who may patch an object can set that annotation before a hold, so no hold inherits it.
func (e edit) withdrawDelete(m *metadata) {
	_, announced := m.Annotations[deleteAnnotation]
	if _, marks := e.annotations[markerAnnotation]; announced && marks {
		e.annotations[deleteAnnotation] = nil
	}
}

// addRecords sets the annotations if records add a hold to the marker, or move one to a later
// stage. It reports whether the marker then has an Active hold. Every other record stays byte for
// byte as it is, or the guard would refuse the write as an alteration.
func (e edit) addRecords(marker, records []schema.Record) (held bool, _ error) {
	merged := slices.Clone(marker)
	for _, r := range records {
		switch i := slices.IndexFunc(merged, func(known schema.Record) bool { return sameHold(known, r) }); {
		case i < 0:
			merged = append(merged, r)
		case r.State > merged[i].State:
			merged[i].Hold = merged[i].Merge(r.Hold)
		}
	}
	held = slices.ContainsFunc(merged, isActive)
	if slices.Equal(merged, marker) {
		return held, nil
	}
	for i := range merged {
		merged[i].NativeID = "" // The object that carries the record says which that is.
	}
	text, err := drivers.EncodeMarker(merged...)
	e.annotations[markerAnnotation] = text
	e.setDetails(drivers.DetailsLimit{Closed: closedDetailsBytes}, merged)
	return held, err
}
