package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/notes"
)

// notePrefix and a note's ID are the key of an annotation on the Sandbox. With a key for
// each note, the API server merges what several clients write.
const notePrefix = "note.sandhold.github.io/"

// noteID returns the ID of the note that an annotation's key stands for.
func noteID(key string) (id string, ok bool) {
	id, ok = strings.CutPrefix(key, notePrefix)
	return id, ok && notes.IsID(id)
}

// notes returns the Sandbox's notes, under the name that sandhold knows it by.
func (s *sandbox) notes(name string) []drivers.Note {
	var found []drivers.Note
	for key, text := range s.Annotations {
		if id, ok := noteID(key); ok {
			found = append(found, drivers.Note{Name: name, ID: id, Text: text})
		}
	}
	return found
}

func (d *driver) Notes(ctx context.Context, sb drivers.Sandbox) ([]drivers.Note, error) {
	s, name, err := d.ownName(ctx, sb)
	if errors.Is(err, errGone) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found, err := get[sandbox](ctx, s, s.sandboxes, name)
	if found == nil || sb.NativeID != "" && found.UID != sb.NativeID {
		return nil, err
	}
	return found.notes(sb.Name), nil
}

// EditNotes sends one patch, which is conditional on the UID and not on a resource version. So it
// needs no read and never conflicts with another write, but cannot change a recreated Sandbox.
func (d *driver) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	remove, err := notes.Check(add, remove)
	if err != nil || len(add)+len(remove) == 0 {
		return err
	}
	if sb.NativeID == "" {
		return errGone
	}
	s, name, err := d.ownName(ctx, sb)
	if err != nil {
		return err
	}
	annotations := object{}
	for _, note := range add {
		annotations[notePrefix+note.ID] = note.Text
	}
	for _, id := range remove {
		annotations[notePrefix+id] = nil
	}
	_, err = s.merge(ctx, s.sandboxes, name, object{"metadata": object{"uid": sb.NativeID, "annotations": annotations}})
	if errors.Is(err, errChanged) || apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid") {
		return errGone
	}
	return err
}

// ownName returns the name of the Sandbox itself. That takes no request, unless sb has only
// its claim's name.
func (d *driver) ownName(ctx context.Context, sb drivers.Sandbox) (scope, string, error) {
	at, err := d.parse(cmp.Or(sb.Alias, sb.Name))
	if err != nil {
		return scope{}, "", err
	}
	if !at.claimed {
		s, err := d.in(ctx, at.namespace)
		return s, at.name, err
	}
	l, err := d.locate(ctx, sb.Ref)
	if err != nil || l.sandbox == nil {
		return scope{}, "", cmp.Or(err, errGone)
	}
	return l.scope, l.sandbox.Name, nil
}
