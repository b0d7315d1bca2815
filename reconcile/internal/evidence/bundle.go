package evidence

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Subject is the sandbox that a bundle is about.
type Subject struct {
	Driver  drivers.Driver
	Facts   *rules.Facts
	Request rules.Request
	// Records are what sandhold itself knows, such as the history.
	Records []drivers.Exhibit
	// OwnOnly leaves out the captures of earlier sandboxes that had the same name.
	OwnOnly bool
	// Timeout bounds the reading of each exhibit.
	Timeout time.Duration
}

// Bundle writes a tar.gz with the records, what the engine reports now, and the captures of the
// sandbox's holds. It fails only if writing to w fails or ctx ends. Every other failure is listed
// in the manifest.
func (l *Locker) Bundle(ctx context.Context, w io.Writer, s Subject) (report.Evidence, error) {
	f := s.Facts
	evidence := report.Evidence{Name: f.Name(), Address: f.Address}
	if l.bundles.Acquire(ctx, 1) != nil {
		return evidence, context.Cause(ctx)
	}
	defer l.bundles.Release(1)
	a := newArchive(w, manifest{
		FormatVersion: 1, Name: f.Name(), Address: f.Address, Endpoint: f.Endpoint, NativeID: f.Seen.NativeID,
		CreatedAt: s.Request.Now, CreatedBy: s.Request.Actor,
	})
	s.addExhibits(ctx, a, "", s.Records)
	s.addPresent(ctx, a)
	l.addCaptures(a, s)
	if ctx.Err() != nil {
		return evidence, context.Cause(ctx)
	}
	tell(&evidence, slices.Concat(a.manifest.Files, a.manifest.Missing))
	if len(a.manifest.Captures) > 0 {
		evidence.Lost = a.manifest.Captures[0].Lost
	}
	return evidence, a.close()
}

// addPresent adds what the engine reports about the sandbox now.
func (s Subject) addPresent(ctx context.Context, a *archive) {
	const all = "the engine's description, the image digests, the log and the changed paths"
	sb := s.Facts.Seen
	witness, can := drivers.As[drivers.Witness](s.Driver)
	switch {
	case sb.Phase == schema.Missing:
		a.add(item{About: all, Missing: "the sandbox no longer exists"}, nil)
	case sb.Phase == schema.Unknown:
		a.add(item{About: all, Missing: why(errors.New("the sandbox is " + rules.Describe(sb)))}, nil)
	case !can:
		a.add(item{About: all, Missing: "its driver gives no evidence"}, nil)
	case sb.Stopped():
		s.addExhibits(ctx, a, "now", witness.Lasting(sb))
	default:
		bounded, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		perishable, err := witness.Perishable(bounded, sb)
		if err != nil {
			a.add(item{About: witness.Stakes().Saves, Missing: why(err)}, nil)
		}
		s.addExhibits(ctx, a, "now", slices.Concat(witness.Lasting(sb), perishable))
	}
}

func (s Subject) addExhibits(ctx context.Context, a *archive, folder string, exhibits []drivers.Exhibit) {
	exhibits, items := itemsOf(exhibits)
	for i, it := range items {
		var content memory
		if i < len(exhibits) && a.err == nil {
			s.read(ctx, exhibits[i], &it, &content)
		}
		it.File = path.Join(folder, it.File)
		a.add(it, content)
	}
}

func (s Subject) read(ctx context.Context, e drivers.Exhibit, it *item, content *memory) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("it had not been read after %s", s.Timeout))
	defer cancel()
	reader, err := e.Open(ctx)
	if err != nil {
		it.Missing = why(cause(ctx, err))
		return
	}
	defer reader.Close()
	it.CutShort, _ = pour(ctx, e, reader, content) // Writing to memory cannot fail.
	if len(*content) == 0 {
		it.Missing = it.CutShort
	}
}

// addCaptures adds the capture of each of the sandbox's holds, the newest first.
func (l *Locker) addCaptures(a *archive, s Subject) {
	const none = "this machine has none: the hold was enforced from elsewhere, or found nothing running, " +
		"or its capture could not be written or has been removed"
	f := s.Facts
	var captures []index
	seen := map[key]bool{}
	for _, r := range f.Holds {
		hold := key{f.Endpoint, r.Name, r.ID}
		if seen[hold] {
			continue
		}
		seen[hold] = true
		found, err := index{}, fs.ErrNotExist
		if l.dir != "" {
			found, err = readIndex(l.folder(hold))
		}
		switch absent := errors.Is(err, fs.ErrNotExist) || err == nil && s.OwnOnly && found.NativeID != f.Seen.NativeID; {
		case absent && !rules.IsOpen(r): // Closed holds without a capture are not listed: there may be thousands.
		case absent:
			a.add(item{About: "the capture of hold " + r.ID, Missing: none}, nil)
		case err != nil:
			a.add(item{About: "the capture of hold " + r.ID, Missing: why(err)}, nil)
		default:
			found.key = hold
			captures = append(captures, found)
		}
	}
	if len(captures) == 0 && !slices.ContainsFunc(f.Holds, rules.IsOpen) {
		a.add(item{About: "the capture of a hold", Missing: none}, nil)
	}
	slices.SortFunc(captures, func(a, b index) int { return b.Time.Compare(a.Time) })
	for i, found := range captures {
		folder := fmt.Sprint("capture-", i+1)
		a.manifest.Captures = append(a.manifest.Captures, capturedAt{folder, found.HoldID, found.NativeID, found.Time, found.Lost})
		for _, it := range found.Items {
			content := readCaptured(l.folder(found.key), &it)
			it.File, it.About = path.Join(folder, it.File), it.About+" at hold "+found.HoldID
			a.add(it, content)
		}
	}
}

// readCaptured returns the content of an item's file, or records in the item why it is missing. Any
// process of the same user can write to the folder, so readCaptured trusts neither the file's name
// nor its type.
func readCaptured(folder string, it *item) []byte {
	if it.Missing != "" {
		return nil
	} else if !plainName(it.File) {
		it.Missing = "the capture's index does not name its file properly"
		return nil
	}
	file, err := os.OpenFile(filepath.Join(folder, it.File), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	var content []byte
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, 2*fileBytes))
	}
	if err != nil {
		it.Missing = why(err)
	}
	return fit(content, true) // Only a log whose capture was not finished can be too long.
}
