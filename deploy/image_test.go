//go:build e2e

package deploy_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
)

const (
	imageName = "localhost/sandhold:dev"
	// zoned is a file that is valid only where the time zones are known.
	zoned = `sandboxes: {box: {target: kubernetes, schedule: {timeZone: Asia/Kolkata, running: ["Mon 08:00-09:00"]}}}`
)

type file struct {
	*tar.Header
	content []byte
}

func untar(t *testing.T, from io.Reader) map[string]file {
	t.Helper()
	files, archive := map[string]file{}, tar.NewReader(from)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		rig.Must(t, err)
		content, err := io.ReadAll(archive)
		rig.Must(t, err)
		files[header.Name] = file{header, content}
	}
}

// blob has the fields of an index, a manifest and a descriptor that the tests follow.
type blob struct {
	Digest            string
	Platform          struct{ Architecture string }
	Manifests, Layers []blob
}

// images returns the manifest of each architecture in an archive, and a way to read their layers.
func images(t *testing.T, path string) (manifests map[string]blob, read func(blob) []byte) {
	t.Helper()
	archive, err := os.ReadFile(path)
	rig.Must(t, err)
	files := untar(t, bytes.NewReader(archive))
	read = func(b blob) []byte { return files["blobs/"+strings.Replace(b.Digest, ":", "/", 1)].content }
	decode := func(text []byte, into blob) blob {
		rig.Must(t, json.Unmarshal(text, &into))
		return into
	}
	manifests = map[string]blob{}
	named := decode(files["index.json"].content, blob{}).Manifests[0]
	for _, image := range decode(read(named), named).Manifests {
		manifests[image.Platform.Architecture] = decode(read(image), image)
	}
	return manifests, read
}

func checkContents(t *testing.T, archive string) {
	manifests, read := images(t, archive)
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		var layers []map[string]file
		for _, layer := range manifests[architecture].Layers {
			unzipped, err := gzip.NewReader(bytes.NewReader(read(layer)))
			rig.Must(t, err)
			layers = append(layers, untar(t, unzipped))
		}
		if len(layers) != 2 {
			t.Fatalf("%s has %d layers", architecture, len(layers))
		}
		binary, err := elf.NewFile(bytes.NewReader(layers[1]["usr/local/bin/sandhold"].content))
		rig.Must(t, err)
		if binary.Machine != machine {
			t.Errorf("the binary for %s is for %s", architecture, binary.Machine)
		}
		if mode := layers[0]["tmp/"].Mode; mode != 0o1777 {
			t.Errorf("/tmp has the mode %o", mode)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(layers[0]["etc/ssl/certs/ca-certificates.crt"].content) {
			t.Error("there are no CA certificates")
		}
	}
}

func checkReproducible(t *testing.T, s *shell, archive string) {
	dir := t.TempDir()
	s.run(t, `umask 077; TZ=Asia/Tokyo PLATFORMS=linux/$1 "$SOURCE/scripts/image" "$2"`, runtime.GOARCH, dir)
	first, _ := images(t, archive)
	second, _ := images(t, filepath.Join(dir, "sandhold-image.tar"))
	if len(second) != 1 || second[runtime.GOARCH].Digest != first[runtime.GOARCH].Digest {
		t.Errorf("a second build, for one platform, gives %v; the first gave %v", second, first)
	}
}

// checkLoads runs the image with the Docker and Podman that ENGINE lists.
func checkLoads(t *testing.T, archive string) {
	for _, kind := range containerrig.Kinds() {
		if !rig.Chosen(kind.Driver) {
			continue
		}
		t.Run(kind.Name, func(t *testing.T) {
			e := kind.Boot(t).(*containerrig.Engine)
			e.Client(t, "load", "--input", archive)
			if user := e.Client(t, "image", "inspect", "--format", "{{.Config.User}}", imageName); user != "65532:65532" {
				t.Errorf("the image's user is %q", user)
			}
			for _, folder := range []string{"/tmp", "/home/sandhold"} {
				e.Client(t, "run", "--rm", "--network", "none", imageName, "token", "create", "ana", "--scope", "read", "--tokens", folder+"/tokens.json")
			}
		})
	}
}
