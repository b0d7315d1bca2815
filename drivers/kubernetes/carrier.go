package kubernetes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// namesAnnotation has an object's UID, and then the other names under which sandhold has
// marked it, such as that of a claim it once had. A copy has another UID, and so no such names.
const namesAnnotation = "sandhold.github.io/names"

// carrier is an object that carries a marker: a Sandbox or a claim.
//
// A record that names another sandbox came with a copied manifest. It is reported under the
// carrier's own name, as a hold of its own, so that releasing the copy leaves the original
// held. It stays in the annotation under the old name, which the guard lets nobody alter.
type carrier struct {
	meta *metadata
	kind string
	ref  drivers.Ref
	// names are those that a record of this object's own can have.
	names []string
}

func newCarrier(m *metadata, kind string, ref drivers.Ref, alias string) carrier {
	c := carrier{m, kind, ref, []string{ref.Name, alias}}
	c.names = append(c.names, c.formerNames()...)
	return c
}

func (c carrier) formerNames() []string {
	words := strings.Fields(c.meta.Annotations[namesAnnotation])
	if len(words) == 0 || words[0] != c.meta.UID {
		return nil
	}
	// A user's rights may cover only this namespace, so a marker must not hold a sandbox in another.
	return slices.DeleteFunc(words[1:], func(name string) bool { return !c.nearby(name) })
}

func (c carrier) nearby(name string) bool { return strings.HasPrefix(name, c.meta.Namespace+"/") }

func (c carrier) inherited(r schema.Record) bool { return !slices.Contains(c.names, r.Name) }

// stored returns the records under the names that the annotation gives them.
func (c carrier) stored() []schema.Record {
	text, ok := c.meta.Annotations[markerAnnotation]
	if !ok {
		return nil
	}
	where := fmt.Sprintf("the annotation %s of %s %s/%s", markerAnnotation, c.kind, c.meta.Namespace, c.meta.Name)
	return drivers.AddDetails(drivers.DecodeMarker(text, c.ref, where), c.meta.Annotations[detailsAnnotation])
}

// records returns the records as they apply to this object, with inherited ones under its own name.
func (c carrier) records() []schema.Record {
	records := c.stored()
	for i, r := range records {
		records[i].NativeID = c.ref.NativeID
		if c.inherited(r) {
			records[i].Name = c.ref.Name
		}
	}
	return records
}

// mark adds to e the changes that bring the marker up to date with the records. It reports
// whether the marker then has an Active hold.
func (c carrier) mark(e edit, records []schema.Record) (held bool, _ error) {
	former := c.formerNames()
	for _, r := range records {
		if c.inherited(r) && c.nearby(r.Name) {
			c.names, former = append(c.names, r.Name), append(former, r.Name)
			e.annotations[namesAnnotation] = c.meta.UID + " " + strings.Join(former, " ")
		}
	}
	stored := c.stored()
	var translated []schema.Record
	for _, r := range records {
		before := len(translated)
		for _, entry := range stored {
			if sameHold(entry, r) || c.inherited(entry) && r.Name == c.ref.Name && entry.ID == r.ID {
				translated = append(translated, schema.Record{Name: entry.Name, Hold: r.Hold})
			}
		}
		if len(translated) == before {
			translated = append(translated, r)
		}
	}
	held, err := e.addRecords(stored, translated)
	e.withdrawDelete(c.meta)
	return held, err
}
