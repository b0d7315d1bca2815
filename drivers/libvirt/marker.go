package libvirt

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// markerNamespace is the prefix of each record's namespace. libvirt's metadata has no compare-and-swap. But
// each stage of each hold has its own namespace, so no writer can replace another writer's record.
const markerNamespace = "https://sandhold.github.io/marker/"

func markerElement(r schema.Record) (element, error) {
	text, err := drivers.EncodeMarker(r)
	hold := sha256.Sum256([]byte(r.Name + "/" + r.ID))
	namespace := fmt.Sprintf("%s%x/%s", markerNamespace, hold[:12], r.State)
	details := drivers.EncodeDetails(drivers.DetailsLimit{}, r)
	return element{XMLName: xml.Name{Space: namespace, Local: "marker"}, Text: text, Details: details}, err
}

func (d description) markerElements() []element {
	return slices.DeleteFunc(slices.Clone(d.Metadata.Elements), func(e element) bool {
		return !strings.HasPrefix(e.XMLName.Space, markerNamespace)
	})
}

// markerElements returns the markers of both descriptions. The two differ if the domain was redefined while
// it ran, or was restored from memory that was saved before a hold.
func (ds descriptions) markerElements() []element {
	elements := slices.Concat(ds.live.markerElements(), ds.config.markerElements())
	slices.SortStableFunc(elements, func(a, b element) int { return strings.Compare(a.XMLName.Space, b.XMLName.Space) })
	return slices.Compact(elements)
}

// records returns the holds in the descriptions, where at identifies the domain. A hold that came with copied
// XML is returned under this domain's name, so that releasing the copy does not release the original.
func (ds descriptions) records(at drivers.Ref) []schema.Record {
	inherited := ds.inherited(at)
	var records []schema.Record
	for _, e := range ds.markerElements() {
		for _, r := range e.decode(at) {
			if slices.Contains(inherited, e) {
				r.Name = at.Name
			}
			records = append(records, r)
		}
	}
	return records
}

func (e element) decode(at drivers.Ref) []schema.Record {
	return drivers.AddDetails(drivers.DecodeMarker(e.Text, at, "the metadata "+e.XMLName.Space), e.Details)
}

// inherited returns the elements that came with XML copied from another domain. Their hold was written for
// another name and another UUID. A renamed domain is not a copy, because it keeps its UUID.
func (ds descriptions) inherited(at drivers.Ref) []element {
	type hold struct{ name, id string }
	elements := ds.markerElements()
	holdOf, foreign := map[element]hold{}, map[hold]bool{}
	for _, e := range elements {
		r := e.decode(drivers.Ref{})[0]
		holdOf[e] = hold{r.Name, r.ID}
		if r.NativeID != "" && r.NativeID != at.NativeID && r.Name != at.Name {
			foreign[holdOf[e]] = true
		}
	}
	return slices.DeleteFunc(elements, func(e element) bool { return !foreign[holdOf[e]] })
}

func (ds descriptions) version() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", ds.markerElements())))
}

func (d *driver) Markers(ctx context.Context, sb drivers.Sandbox) ([]schema.Record, error) {
	return query(ctx, d, func(c *connection) ([]schema.Record, error) {
		dom, ds, err := c.find(sb.Ref)
		if err != nil {
			return nil, ignore(err, virt.ErrNoDomain)
		}
		return ds.records(refOf(dom)), nil
	})
}

func (d *driver) Mark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	return d.command(ctx, func(c *connection) error {
		dom, ds, err := c.find(sb.Ref)
		if err != nil {
			return drivers.NoEffect(err)
		}
		return c.mark(dom, ds, records)
	})
}

// mark adds the records. It also replaces each inherited record with one that names this domain, because an
// older sandhold or guard would apply an inherited record, or its release, to the original domain.
func (c *connection) mark(dom virt.Domain, ds descriptions, records []schema.Record) error {
	at := refOf(dom)
	inherited := ds.inherited(at)
	records = slices.Clone(records)
	for _, e := range inherited {
		for _, r := range e.decode(at) {
			r.Name = at.Name
			records = append(records, r)
		}
	}
	elements := make([]element, len(records))
	for i, r := range records {
		r.NativeID = at.NativeID // A later copy of the domain sees from this that the record is inherited.
		var err error
		if elements[i], err = markerElement(r); err != nil {
			return err
		}
	}
	if err := c.addElements(dom, ds, elements); err != nil {
		return err
	}
	// Remove the Active record last. It may be the only record that shows that the others are inherited.
	for _, e := range slices.Backward(inherited) {
		for _, scope := range []virt.DomainModificationImpact{virt.DomainAffectLive, virt.DomainAffectConfig} {
			if err := c.removeElement(dom, e.XMLName.Space, scope); ignore(err, virt.ErrOperationInvalid) != nil {
				return err
			}
		}
	}
	return nil
}

// addElements writes each element to the descriptions that lack it. It writes the definition first, so that
// the domain keeps the element even if it starts or stops between the two writes.
func (c *connection) addElements(dom virt.Domain, ds descriptions, elements []element) error {
	for _, e := range elements {
		// libvirt answers ErrOperationInvalid to a write to the definition of a transient domain, or to the
		// live description of a domain that is off.
		var configErr, liveErr error
		if !ds.config.has(e.XMLName.Space) {
			configErr = c.setElement(dom, e, virt.DomainAffectConfig)
		}
		if ignore(configErr, virt.ErrOperationInvalid) != nil {
			return configErr
		}
		if !ds.live.has(e.XMLName.Space) {
			liveErr = c.setElement(dom, e, virt.DomainAffectLive)
		}
		if ignore(liveErr, virt.ErrOperationInvalid) != nil || liveErr != nil && configErr != nil {
			return liveErr
		}
	}
	return nil
}

func (c *connection) setElement(dom virt.Domain, e element, scope virt.DomainModificationImpact) error {
	namespace := e.XMLName.Space
	e.XMLName.Space = "" // libvirt adds it.
	text, err := xml.Marshal(e)
	if err != nil {
		return err
	}
	return c.DomainSetMetadata(dom, int32(virt.DomainMetadataElement),
		virt.OptString{string(text)}, virt.OptString{"sandhold"}, virt.OptString{namespace}, scope)
}

func (c *connection) removeElement(dom virt.Domain, namespace string, scope virt.DomainModificationImpact) error {
	return c.DomainSetMetadata(dom, int32(virt.DomainMetadataElement), nil, nil, virt.OptString{namespace}, scope)
}
