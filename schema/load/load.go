// Package load reads desired state from YAML, JSON and CUE files.
package load

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/sandhold/sandhold/schema"
)

// ErrNoFiles means that no paths were given and that none of the default ones exists.
var ErrNoFiles = errors.New("no sandboxes.yaml here")

// Options says what to read.
type Options struct {
	Paths  []string
	Dir    string
	Stdin  io.Reader
	Tags   []string
	Now    time.Time
	Worker []string
}

// Format is a language that [Encode] writes.
type Format string

// The formats.
const (
	YAML Format = "yaml"
	CUE  Format = "cue"
)

// Roots returns the paths whose change could alter the result of [Files].
func Roots(opts Options) (roots []string) {
	if len(opts.Paths) == 0 {
		opts.Paths = []string{"sandboxes.yaml"}
	}
	for _, p := range opts.Paths {
		if !filepath.IsAbs(p) {
			p, _ = filepath.Abs(filepath.Join(opts.Dir, p))
		}
		roots = append(roots, p)
	}
	return roots
}

// Files reads the files.
func Files(_ context.Context, opts Options) (d schema.Desired) {
	for _, path := range Roots(opts) {
		var file struct {
			Targets   map[string]schema.Target
			Sandboxes map[string]struct {
				Target, Name, Workdir string
				Mode                  schema.Mode
				Command               []string
				Holds                 map[string]schema.Hold
			}
		}
		data, err := os.ReadFile(path)
		if err != nil && len(opts.Paths) == 0 {
			err = ErrNoFiles
		}
		d.Err = errors.Join(d.Err, err, yaml.Unmarshal(data, &file))
		d.Targets = file.Targets
		for _, key := range slices.Sorted(maps.Keys(file.Sandboxes)) {
			s := file.Sandboxes[key]
			sb := schema.Sandbox{Key: key, Address: schema.Address{Target: s.Target, Name: cmp.Or(s.Name, key)}, Mode: s.Mode, Command: s.Command}
			if s.Workdir != "" {
				sb.Workdir = filepath.Join(filepath.Dir(path), s.Workdir)
			}
			for _, id := range slices.Sorted(maps.Keys(s.Holds)) {
				h := s.Holds[id]
				h.ID = id
				sb.Holds = append(sb.Holds, schema.DeclaredHold{Hold: h})
			}
			d.Sandboxes = append(d.Sandboxes, sb)
		}
	}
	return d
}

// Encode writes desired as the text of one file.
func Encode(format Format, desired schema.Desired) ([]byte, error) { return nil, errors.ErrUnsupported }

// JSONSchema returns the shape of a file as a JSON Schema.
func JSONSchema() ([]byte, error) { return nil, errors.ErrUnsupported }

// ServeWorker is the body of the process that [Options.Worker] starts.
func ServeWorker(stdin io.Reader, stdout io.Writer) error { return errors.ErrUnsupported }
