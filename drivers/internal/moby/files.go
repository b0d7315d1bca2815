package moby

import (
	"context"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/sandhold/sandhold/drivers"
)

// InPlace reports whether the file is on disk with this content.
func InPlace(file drivers.GuardFile) bool {
	content, err := os.ReadFile(file.Path)
	return err == nil && string(content) == file.Content
}

// WriteFile replaces the file atomically, and keeps its permissions.
func WriteFile(file drivers.GuardFile) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
		return err
	}
	// Configuration management may have made it a link, which a rename would replace.
	return renameio.WriteFile(RealPath(file.Path), []byte(file.Content), 0o644)
}

// RemovalSteps returns a step for each of the files that exists.
func RemovalSteps(paths ...string) []drivers.GuardStep {
	var steps []drivers.GuardStep
	for _, path := range paths {
		if _, err := os.Lstat(path); !os.IsNotExist(err) {
			steps = append(steps, drivers.GuardStep{Summary: "remove " + path, Do: func(context.Context) error { return os.Remove(path) }})
		}
	}
	return steps
}
