package moby

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/filters"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/notes"
	"github.com/sandhold/sandhold/schema"
)

// A note is a volume named sandhold-note-ID.NAME-SUM. It belongs to the container's name, so it
// outlasts a redeploy. It has none of a marker's labels, so code that reads markers never sees it.
const (
	notePrefix   = "sandhold-note-"
	noteLabel    = "io.github.sandhold.note"
	expiresLabel = "io.github.sandhold.expires"

	// maxNotedName keeps a volume's name within 255 bytes, since the engine names a folder after it.
	maxNotedName = 190
	// noteListings is the most times that a reader lists the notes, if they keep changing during the list.
	noteListings = 3
)

func noteVolume(name, id string) string { return notePrefix + id + "." + name + noteSuffix(name) }

// noteSuffix gives a short text by which to search for a container's notes. It also keeps one volume's
// name from being a prefix of another's, which matters because Podman accepts a prefix for a name.
func noteSuffix(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("-%x", sum[:4])
}

// noteIn returns the note that a volume's name stands for, without its text.
func noteIn(volume string) (note drivers.Note, ok bool) {
	id, rest, _ := strings.Cut(strings.TrimPrefix(volume, notePrefix), ".")
	name := rest[:max(0, strings.LastIndex(rest, "-"))]
	return drivers.Note{Name: name, ID: id}, notes.IsID(id) && volume == noteVolume(name, id)
}

// Notes implements [drivers.Noter].
func (d *Driver) Notes(ctx context.Context, sb drivers.Sandbox) ([]drivers.Note, error) {
	found, err := d.listNotes(ctx, noteSuffix(sb.Name))
	return slices.DeleteFunc(found, func(note drivers.Note) bool { return note.Name != sb.Name }), err
}

// listNotes returns the notes whose volume names contain the text. If a note disappears during the
// list, it lists again, because the list may have missed a note that replaced it.
func (d *Driver) listNotes(ctx context.Context, containing string) (found []drivers.Note, err error) {
	for range noteListings {
		var whole bool
		if found, whole, err = d.listNotesOnce(ctx, containing); err != nil || whole {
			break
		}
	}
	return found, err
}

// listNotesOnce does not filter by label. Docker reads the names first and the labels later, so a
// label filter would hide that a volume was removed in between.
func (d *Driver) listNotesOnce(ctx context.Context, containing string) (found []drivers.Note, whole bool, err error) {
	volumes, err := d.listVolumes(ctx, filters.Arg("name", containing))
	if err != nil {
		return nil, false, err
	}
	whole = true
	for _, listed := range volumes {
		note, ok := noteIn(listed.Name)
		if !ok {
			continue
		}
		labels := listed.Labels
		if _, labelled := labels[noteLabel]; !labelled { // The volume is being created or removed, or is damaged.
			v, exists, err := d.Volume(ctx, listed.Name)
			if err != nil {
				return nil, false, err
			} else if !exists {
				whole = false
				continue
			}
			labels = v.Labels
		}
		note.Text = labels[noteLabel]
		note.Expires, _ = time.Parse(time.RFC3339Nano, labels[expiresLabel]) // A note without a readable expiry is kept.
		found = append(found, note)
	}
	return found, whole, nil
}

// EditNotes implements [drivers.Noter]. It makes one request for each note.
func (d *Driver) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	remove, err := notes.Check(add, remove)
	if err != nil {
		return err
	}
	if len(sb.Name) > maxNotedName {
		return drivers.NoEffect(fmt.Errorf("the container's name is too long for a lease: rename it to at most %d characters", maxNotedName))
	}
	for i, note := range add {
		if err := d.addNote(ctx, sb.Name, note); err != nil {
			return partial(i > 0, err)
		}
	}
	volumes := make([]string, len(remove))
	for i, id := range remove {
		volumes[i] = noteVolume(sb.Name, id)
	}
	return partial(len(add) > 0 || len(remove) > 1, d.removeVolumes(ctx, volumes))
}

func (d *Driver) addNote(ctx context.Context, name string, note drivers.Note) error {
	labels := map[string]string{noteLabel: note.Text, expiresLabel: note.Expires.UTC().Format(time.RFC3339Nano)}
	v, err := d.EnsureVolume(ctx, noteVolume(name, note.ID), labels)
	if err == nil && v.Labels[noteLabel] != note.Text {
		return errForeignVolume(v.Name)
	}
	return err
}

// forgetNotes removes the notes of a deleted container, unless another container now has its name.
func (d *Driver) forgetNotes(ctx context.Context, deleted drivers.Sandbox) error {
	left, err := d.Notes(ctx, deleted)
	if err != nil || len(left) == 0 {
		return err
	}
	heir, err := d.Find(ctx, drivers.Ref{Name: deleted.Name})
	if err != nil || heir.Phase != schema.Missing && heir.NativeID != deleted.NativeID {
		return err
	}
	return d.removeNotes(ctx, left)
}

// forgetExpiredNotes keeps a note that does not say when it expires.
func (d *Driver) forgetExpiredNotes(ctx context.Context) error {
	all, err := d.listNotes(ctx, notePrefix)
	if err != nil {
		return err
	}
	now := time.Now()
	return d.removeNotes(ctx, slices.DeleteFunc(all, func(note drivers.Note) bool {
		return note.Expires.IsZero() || note.Expires.After(now)
	}))
}

func (d *Driver) removeNotes(ctx context.Context, doomed []drivers.Note) error {
	volumes := make([]string, len(doomed))
	for i, note := range doomed {
		volumes[i] = noteVolume(note.Name, note.ID)
	}
	return d.removeVolumes(ctx, volumes)
}
