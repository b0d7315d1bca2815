package main

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"testing/fstest"
	"time"
)

// tarOf packs the files in the order of their names, with nothing of this machine in their headers.
// Root owns them all, apart from the user's home.
func tarOf(files fs.FS, modified time.Time) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o755, ModTime: modified}
		var content []byte
		if !entry.IsDir() {
			if content, err = fs.ReadFile(files, path); err != nil {
				return err
			}
			header.Typeflag, header.Name, header.Mode, header.Size = tar.TypeReg, path, 0o644, int64(len(content))
		}
		switch path {
		case program:
			header.Mode = 0o755
		case temp:
			header.Mode = 0o1777
		case home:
			header.Uid, header.Gid = user, user
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	if err == nil {
		err = archive.Close()
	}
	return packed.Bytes(), err
}

// folder is a tree of files in memory.
type folder = fstest.MapFS
