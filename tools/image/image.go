package main

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	// user is a number, because Kubernetes cannot tell from a name that the user is not root.
	user    = 65532
	home    = "home/sandhold"
	temp    = "tmp"
	program = "usr/local/bin/sandhold"
)

// baseFiles returns all but the binary. The time zones need no files, since the binary has them.
func baseFiles(licensePath string) (folder, error) {
	license, err := os.ReadFile(licensePath)
	return folder{
		"etc/passwd":                        {Data: fmt.Appendf(nil, "sandhold:x:%d:%[1]d::/%s:/sbin/nologin\n", user, home)},
		"etc/group":                         {Data: fmt.Appendf(nil, "sandhold:x:%d:\n", user)},
		"etc/ssl/certs/ca-certificates.crt": {Data: authorities()},
		"usr/share/doc/sandhold/LICENSE":    {Data: license},
		home:                                {Mode: fs.ModeDir},
		temp:                                {Mode: fs.ModeDir},
	}, err
}

// authorities returns Mozilla's root certificates, as of the version in go.mod. It leaves out
// those that Mozilla trusts only in part, because a PEM file cannot say so.
func authorities() []byte {
	var text []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}

// newImage returns the image for the platform that the binary was built for.
func newImage(base folder, binaryPath, version string, created time.Time) (v1.Image, error) {
	binary, err := os.ReadFile(binaryPath)
	if err != nil {
		return nil, err
	}
	build, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, setting := range build.Settings {
		settings[setting.Key] = setting.Value
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: settings["GOOS"], Architecture: settings["GOARCH"], Created: v1.Time{Time: created}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: fmt.Sprintf("%d:%[1]d", user), Entrypoint: []string{"sandhold"}, WorkingDir: "/" + home,
			Env: []string{"PATH=/usr/local/bin", "HOME=/" + home},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "sandhold",
				"org.opencontainers.image.version":  cmp.Or(version, build.Main.Version),
				"org.opencontainers.image.revision": settings["vcs.revision"],
			},
		},
	})
	if err != nil {
		return nil, err
	}
	for _, files := range []folder{base, {program: {Data: binary}}} {
		layer, err := newLayer(files, created)
		if err != nil {
			return nil, err
		}
		if image, err = mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: created}}}); err != nil {
			return nil, err
		}
	}
	return mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON), nil
}

func newLayer(files folder, created time.Time) (v1.Layer, error) {
	packed, err := tarOf(files, created)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
