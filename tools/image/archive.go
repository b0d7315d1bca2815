package main

import (
	"encoding/json"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// pack returns an OCI archive that has the images under one name, and the digest of their index.
func pack(images []v1.Image, tag name.Tag, created time.Time) (archive []byte, digest v1.Hash, _ error) {
	var index v1.ImageIndex = empty.Index
	forDocker := images[0]
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, digest, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
		if config.Architecture == runtime.GOARCH {
			forDocker = image
		}
	}
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		return nil, digest, err
	}
	defer os.RemoveAll(dir)
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, digest, err
	}
	// The kubelet looks for a name without a registry under docker.io.
	fullName := strings.Replace(tag.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
	names := layout.WithAnnotations(map[string]string{"io.containerd.image.name": fullName, "org.opencontainers.image.ref.name": fullName})
	if err := path.AppendIndex(index, names); err != nil {
		return nil, digest, err
	}
	if err := writeDockerManifest(path, forDocker, fullName); err != nil {
		return nil, digest, err
	}
	if digest, err = index.Digest(); err != nil {
		return nil, digest, err
	}
	archive, err = tarOf(os.DirFS(dir), created)
	return archive, digest, err
}

// writeDockerManifest adds the file that docker load reads unless it uses containerd's image
// store. That file can give a name to the image of only one platform.
func writeDockerManifest(path layout.Path, image v1.Image, fullName string) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	blob := func(d v1.Descriptor) string { return "blobs/" + d.Digest.Algorithm + "/" + d.Digest.Hex }
	entry := tarball.Descriptor{Config: blob(manifest.Config), RepoTags: []string{fullName}}
	for _, layer := range manifest.Layers {
		entry.Layers = append(entry.Layers, blob(layer))
	}
	text, err := json.Marshal(tarball.Manifest{entry})
	if err != nil {
		return err
	}
	return path.WriteFile("manifest.json", text, 0o644)
}
