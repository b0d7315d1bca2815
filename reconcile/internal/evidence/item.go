package evidence

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile/report"
)

const (
	// fileBytes bounds every file of a capture or a bundle.
	fileBytes = 2 << 20
	// mostExhibits bounds the files of one capture.
	mostExhibits = 32
	// wordBytes limits each piece of text from an engine or a sandbox that goes into an index or a report.
	wordBytes = 512
)

// item is the entry for one exhibit in a capture's index or a bundle's manifest.
type item struct {
	File   string `json:"file,omitempty"`
	About  string `json:"about"`
	Size   *int   `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Missing says why there is no file. CutShort says why the file is incomplete.
	Missing  string `json:"missing,omitempty"`
	CutShort string `json:"cutShort,omitempty"`
}

// itemsOf returns an item with a unique file name for each exhibit. It drops the exhibits beyond
// mostExhibits, and adds an item that says so.
func itemsOf(exhibits []drivers.Exhibit) ([]drivers.Exhibit, []item) {
	taken := exhibits[:min(len(exhibits), mostExhibits)]
	var items []item
	count := map[string]int{}
	for _, e := range taken {
		file := e.File
		if !plainName(file) {
			file = "exhibit.txt"
		}
		if count[file]++; count[file] > 1 {
			file = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(file, path.Ext(file)), count[file], path.Ext(file))
		}
		items = append(items, item{File: file, About: text.Fit(e.About, wordBytes)})
	}
	if more := len(exhibits) - len(taken); more > 0 {
		items = append(items, item{About: fmt.Sprint(more, " more files"), Missing: fmt.Sprint("the limit is ", mostExhibits)})
	}
	return taken, items
}

// plainName reports whether a name is safe for an exhibit's file: it cannot lead out of the folder,
// and it is not the index.
func plainName(name string) bool {
	return name != "" && name[0] != '.' && name != indexFile && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-.") == ""
}

func why(err error) string { return text.Fit(err.Error(), wordBytes) }

// tell adds the items to a report.
func tell(to *report.Evidence, items []item) {
	for _, it := range items {
		if it.Missing != "" {
			to.Missed = append(to.Missed, it.About+": "+it.Missing)
			continue
		}
		to.Saved = append(to.Saved, it.About)
		if it.CutShort != "" {
			to.Missed = append(to.Missed, "part of "+it.About+": "+it.CutShort)
		}
	}
}

// measure counts what is written of an exhibit, to tell whether all of it fits.
type measure struct {
	log          bool
	bytes, lines int
}

func (m *measure) add(p []byte) {
	m.bytes += len(p)
	m.lines += bytes.Count(p, []byte("\n"))
}

// cutShort says what the limits have left out, if anything.
func (m *measure) cutShort() string {
	switch {
	case m.bytes > fileBytes && m.log:
		return fmt.Sprintf("only its last %d MiB are kept", fileBytes>>20)
	case m.bytes > fileBytes:
		return fmt.Sprintf("only its first %d MiB are kept", fileBytes>>20)
	case m.log && m.lines >= drivers.LogLines:
		return fmt.Sprintf("lines before the last %d may be missing", drivers.LogLines)
	}
	return ""
}

// fit cuts the content to fileBytes. It keeps the last lines of a log, and the beginning of anything else.
func fit(content []byte, log bool) []byte {
	switch {
	case len(content) <= fileBytes:
		return content
	case !log:
		return content[:fileBytes]
	}
	content = content[len(content)-fileBytes:]
	if _, whole, found := bytes.Cut(content, []byte("\n")); found && len(whole) > fileBytes/2 {
		return whole
	}
	return content
}
