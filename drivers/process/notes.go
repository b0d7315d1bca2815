package process

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/notes"
)

var _ drivers.Noter = (*driver)(nil)

func (d *driver) Notes(ctx context.Context, sb drivers.Sandbox) ([]drivers.Note, error) {
	def, found, err := d.find(sb.Ref)
	if err != nil || !found {
		return nil, cmp.Or(err, ctx.Err())
	}
	return d.readNotes(ctx, def)
}

// readNotes starts again if a note is removed while it reads. The note that replaced it may have been written
// after the folder was listed, and would be missed.
func (s store) readNotes(ctx context.Context, def definition) ([]drivers.Note, error) {
list:
	for ctx.Err() == nil {
		entries, err := os.ReadDir(s.notesDir(def))
		if err != nil {
			return nil, ignoreAbsent(err)
		}
		var found []drivers.Note
		for _, entry := range entries {
			if !notes.IsID(entry.Name()) { // It is still being written.
				continue
			}
			text, gone := readNote(s.notesDir(def), entry)
			if gone {
				continue list
			}
			found = append(found, drivers.Note{Name: def.Name, ID: entry.Name(), Text: text})
		}
		return found, nil
	}
	return nil, ctx.Err()
}

// readNote returns as much of a note as can be read.
func readNote(dir string, entry fs.DirEntry) (text string, gone bool) {
	if !entry.Type().IsRegular() {
		return "", false
	}
	f, err := os.Open(filepath.Join(dir, entry.Name()))
	if err != nil {
		return "", errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, notes.MaxText))
	return string(data), false
}

// EditNotes takes no lock, so a renewal never keeps a hold waiting.
func (d *driver) EditNotes(ctx context.Context, sb drivers.Sandbox, add []drivers.Note, remove []string) error {
	remove, err := notes.Check(add, remove)
	if err != nil {
		return err
	}
	def, found, err := d.find(sb.Ref)
	if err != nil || !found || ctx.Err() != nil {
		return drivers.NoEffect(cmp.Or(err, ctx.Err(), errGone))
	}
	for _, note := range add {
		if err := writeFile(filepath.Join(d.notesDir(def), note.ID), []byte(note.Text)); err != nil {
			return err
		}
	}
	for _, id := range remove {
		if err := os.RemoveAll(filepath.Join(d.notesDir(def), id)); err != nil {
			return err
		}
	}
	if len(remove) == 0 {
		return nil
	}
	return ignoreAbsent(syncDir(d.notesDir(def)))
}
