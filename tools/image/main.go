// Command image packs sandhold's Linux binaries as one container image, in an OCI archive.
// scripts/image runs it. It is a module of its own, so sandhold does not depend on what it imports.
//
// The same binaries and flags give the same archive, byte for byte.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run() error {
	imageName := flag.String("name", "", "the image's NAME:TAG")
	version := flag.String("version", "", "the version for the image's label (default: what Go stamped in the binary)")
	license := flag.String("license", "", "the path of the LICENSE file")
	seconds := flag.Int64("time", 0, "the time of every file, in seconds since 1970")
	output := flag.String("output", "", "the path of the archive")
	flag.Parse()

	tag, err := name.NewTag(*imageName)
	if err != nil {
		return fmt.Errorf("%q is not an image's name, such as registry.example/sandhold:v1.2.3: %w", *imageName, err)
	}
	created := time.Unix(*seconds, 0).UTC()
	base, err := baseFiles(*license)
	if err != nil {
		return err
	}
	var images []v1.Image
	for _, binary := range flag.Args() {
		image, err := newImage(base, binary, *version, created)
		if err != nil {
			return fmt.Errorf("%s: %w", binary, err)
		}
		images = append(images, image)
	}
	archive, digest, err := pack(images, tag, created)
	if err != nil {
		return err
	}
	if err := os.WriteFile(*output, archive, 0o644); err != nil {
		return err
	}
	fmt.Printf("%s has %s@%s\n", *output, *imageName, digest)
	return nil
}
