package libvirt

import (
	"context"
	"encoding/xml"
	"net/url"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/notes"
)

// Each note is an element with a namespace of its own, so no writer can replace another writer's note.
//
// Only the notes in the definition count. The live description has an old copy from the domain's start, and
// restoring saved memory can bring such a copy back. A transient domain has no definition, so its notes are
// in the live description.
const (
	noteNamespace = "https://sandhold.github.io/note/"
	// bellNamespace never has an element, and exists only to cause an event. Watch ignores events about
	// notes, because libvirt sends the same event for adding a note as for removing it. So after it adds a
	// note that Watch must report, the driver causes an event for this namespace.
	bellNamespace = "https://sandhold.github.io/bell"
)

func (dom domain) notes() []drivers.Note {
	if dom.transient {
		return dom.live.notes()
	}
	return dom.config.notes()
}

func (d description) notes() []drivers.Note {
	var found []drivers.Note
	for _, e := range d.Metadata.Elements {
		if id, ok := strings.CutPrefix(e.XMLName.Space, noteNamespace); ok && notes.IsID(id) {
			found = append(found, drivers.Note{Name: d.Name, ID: id, Text: unescapeNote(strings.TrimSpace(e.Text))})
		}
	}
	return found
}

// noteElement escapes the text, because XML cannot contain every character, and libvirt drops blanks.
func noteElement(note drivers.Note) element {
	return element{XMLName: xml.Name{Space: noteNamespace + note.ID, Local: "note"}, Text: url.QueryEscape(note.Text)}
}

func unescapeNote(stored string) string {
	text, err := url.QueryUnescape(stored)
	if err != nil {
		return stored
	}
	return text
}

// handle is like lookup, but makes no call if ref has a UUID. Use it for requests that need only the UUID.
func (c *connection) handle(ref drivers.Ref) (virt.Domain, error) {
	id, err := uuid.Parse(ref.NativeID)
	if err != nil {
		return c.lookup(ref)
	}
	return virt.Domain{Name: ref.Name, UUID: virt.UUID(id)}, nil
}

func (d *driver) Notes(ctx context.Context, sb drivers.Sandbox) ([]drivers.Note, error) {
	flags := virt.DomainXMLInactive
	if sb.Transient != "" {
		flags = 0
	}
	found, err := query(ctx, d, func(c *connection) (description, error) {
		dom, err := c.handle(sb.Ref)
		if err != nil {
			return description{}, err
		}
		return c.description(dom, flags)
	})
	return found.notes(), ignore(err, virt.ErrNoDomain)
}

// EditNotes makes one call for each note.
func (d *driver) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	remove, err := notes.Check(add, remove)
	if err != nil {
		return err
	}
	scope := virt.DomainAffectConfig
	if sb.Transient != "" {
		scope = virt.DomainAffectLive
	}
	return d.command(ctx, func(c *connection) error {
		dom, err := c.handle(sb.Ref)
		if err != nil {
			return drivers.NoEffect(err)
		}
		for _, note := range add {
			if err := c.addNote(dom, note, scope); err != nil {
				return err
			}
		}
		for _, id := range remove {
			if err := c.removeElement(dom, noteNamespace+id, scope); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *connection) addNote(dom virt.Domain, note drivers.Note, scope virt.DomainModificationImpact) error {
	if err := c.setElement(dom, noteElement(note), scope); err != nil || !notes.IsAnnounced(note.ID) {
		return err
	}
	return c.removeElement(dom, bellNamespace, scope)
}
