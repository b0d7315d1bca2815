package evidence

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// archiveBytes bounds the files of a bundle together, before they are compressed.
const archiveBytes = 128 << 20

// manifest is the last file of a bundle.
type manifest struct {
	FormatVersion int            `json:"formatVersion"`
	Name          string         `json:"name"`
	Address       schema.Address `json:"address"`
	Endpoint      string         `json:"endpoint"`
	NativeID      string         `json:"nativeId,omitempty"`
	CreatedAt     time.Time      `json:"createdAt"`
	CreatedBy     string         `json:"createdBy,omitempty"`
	Captures      []capturedAt   `json:"captures"`
	Files         []item         `json:"files"`
	Missing       []item         `json:"missing"`
}

// capturedAt describes one capture in a bundle's manifest.
type capturedAt struct {
	Folder   string    `json:"folder"`
	HoldID   string    `json:"holdId"`
	NativeID string    `json:"nativeId"`
	Time     time.Time `json:"time"`
	Lost     string    `json:"lost,omitempty"`
}

// archive writes a tar.gz and its manifest. After a failed write it writes nothing more.
type archive struct {
	manifest manifest
	zipper   *gzip.Writer
	files    *tar.Writer
	size     int
	err      error
}

func newArchive(w io.Writer, m manifest) *archive {
	m.Captures, m.Files, m.Missing = []capturedAt{}, []item{}, []item{}
	zipper := gzip.NewWriter(w)
	return &archive{manifest: m, zipper: zipper, files: tar.NewWriter(zipper)}
}

// add puts a file in the archive, or else says in the manifest why it is not there.
func (a *archive) add(it item, content []byte) {
	if it.Missing == "" && a.size+len(content) > archiveBytes {
		it.Missing = fmt.Sprintf("the bundle has reached its limit of %d MiB", archiveBytes>>20)
	}
	if it.Missing != "" {
		a.manifest.Missing = append(a.manifest.Missing, item{About: it.About, Missing: it.Missing})
		return
	}
	digest := sha256.Sum256(content)
	it.Size, it.SHA256 = new(len(content)), hex.EncodeToString(digest[:])
	a.manifest.Files = append(a.manifest.Files, it)
	a.write(it.File, content)
}

func (a *archive) write(name string, content []byte) {
	a.size += len(content)
	if a.err == nil {
		a.err = a.files.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: a.manifest.CreatedAt})
	}
	if a.err == nil {
		_, a.err = a.files.Write(content)
	}
}

func (a *archive) close() error {
	encoded, err := json.MarshalIndent(a.manifest, "", "  ")
	if err != nil {
		return err
	}
	a.write("manifest.json", append(text.JSON(encoded), '\n'))
	if a.err != nil {
		return a.err
	}
	return cmp.Or(a.files.Close(), a.zipper.Close())
}
