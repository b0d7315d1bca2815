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

// markerNamespace begins the namespace of each record. Metadata has no compare-and-swap,
// but with a namespace for each hold and state no writer can replace another's record.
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

// markerElements joins both descriptions. They differ after a domain is redefined while
// it runs, or is restored from memory that was saved before a hold.
func (ds descriptions) markerElements() []element {
	elements := slices.Concat(ds.live.markerElements(), ds.config.markerElements())
	slices.SortStableFunc(elements, func(a, b element) int { return strings.Compare(a.XMLName.Space, b.XMLName.Space) })
	return slices.Compact(elements)
}

// records returns the holds of the domain at. One that it inherited is a hold of its own, under
// its own name, so that releasing a copy does not release the original.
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

// inherited returns the elements that came with XML copied from another domain: those of a hold
// that was written for another name and another UUID. A rename keeps the UUID.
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

// mark adds the records, and rewrites the inherited ones as the domain's own. An older sandhold
// or guard would take those for the original's, so they can be neither left nor moved on.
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
		r.NativeID = at.NativeID // By this, a later copy knows that the record is not its own.
		var err error
		if elements[i], err = markerElement(r); err != nil {
			return err
		}
	}
	if err := c.addElements(dom, ds, elements); err != nil {
		return err
	}
	// Active goes last: it may be the only one that shows the others to be inherited.
	for _, e := range slices.Backward(inherited) {
		for _, scope := range []virt.DomainModificationImpact{virt.DomainAffectLive, virt.DomainAffectConfig} {
			if err := c.removeElement(dom, e.XMLName.Space, scope); ignore(err, virt.ErrOperationInvalid) != nil {
				return err
			}
		}
	}
	return nil
}

// addElements writes each element to the descriptions that lack it. The definition goes
// first, so that a domain that starts or stops in between has the element either way.
func (c *connection) addElements(dom virt.Domain, ds descriptions, elements []element) error {
	for _, e := range elements {
		// libvirt calls it invalid to write the definition of a transient domain, or the
		// live description of one that is off.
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
