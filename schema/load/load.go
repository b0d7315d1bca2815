// Package load reads desired state from YAML, JSON and CUE files, and writes it back.
//
// Each language is parsed into the same small kind of tree. One decoder reads the trees into drafts, which
// join the parts of a sandbox that are spread over several files. The drafts are then checked against each
// other and against their targets. Reading never runs a program that a file names, fetches nothing, and stays
// inside the files' folder or CUE module.
package load

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// Limits on what is read. The manual lists them.
const (
	maxFileBytes = 32 << 20
	maxSandboxes = 100_000
	maxDepth     = 100
)

var (
	// ErrNoFiles means that no paths were given and that none of the default ones exists.
	ErrNoFiles error = &schema.FileError{Message: "found no sandboxes.yaml, .yml, .json or .cue and no sandboxes/ folder: create one, or name the files with -f"}
	// ErrEmpty means that the files are valid but declare nothing.
	ErrEmpty error = &schema.FileError{Message: `the files declare nothing: add a sandbox, or write "sandboxes: {}" if there are none`}
)

// Options says what to read.
type Options struct {
	// Paths are files, folders, or "-" for Stdin. With none, the default ones are read.
	Paths []string
	// Dir is the working folder; empty means the process's own. Positions are relative
	// to it for the files below it, and absolute for the rest.
	Dir string
	// Stdin holds YAML or JSON.
	Stdin io.Reader
	// Tags are values for CUE's @tag and @if, as "cue -t" takes them.
	Tags []string
	// Drivers, if there are any, are the only ones that the files may use. A target of another
	// driver is an error, and is left out of the result like any faulty target.
	Drivers []schema.Driver
	// Now is used only to suggest an absolute time in place of a relative one.
	Now time.Time
	// Worker is the command line of a process that calls [ServeWorker] and exits. CUE is
	// evaluated there, under a cap on memory and time. Without one it is evaluated in this
	// process, where a runaway file is abandoned but cannot be stopped.
	Worker []string
}

// Files reads and checks the files. Everything wrong with them is in the result's Err:
// either [ErrNoFiles], or a join of [*schema.FileError] sorted by place, such as [ErrEmpty].
//
// Even if there are errors, the result has each sandbox whose address is valid, and each target and hold that
// is valid itself. An invalid target that is named after a driver is included with an empty Driver, so that
// its sandboxes do not fall back to the driver's default target.
func Files(ctx context.Context, opts Options) schema.Desired {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return schema.Desired{Err: errors.Join(&schema.FileError{Message: "find the working folder: " + err.Error()})}
	}
	d := newDecoder(workingDir(dir), opts.Now)
	sources, exist := findSources(d.dir, opts.Paths, &d.report)
	if !exist {
		return schema.Desired{Err: ErrNoFiles}
	}
	return d.read(ctx, sources, opts)
}

func (d *decoder) read(ctx context.Context, sources []source, opts Options) schema.Desired {
	d.drivers = opts.Drivers
	job := cueJob{Dir: d.dir, Tags: opts.Tags, MaxTime: maxCUETime, MaxMemory: maxCUEMemory}
	aliases := budget(maxAliasValues)
	for _, src := range sources {
		if filepath.Ext(src.path) == ".cue" {
			job.add(src)
			continue
		}
		file := d.dir.show(src.path)
		data, err := src.read(ctx, opts.Stdin)
		switch {
		case err != nil:
			d.unreadable(schema.Position{File: file}, "%s", cause(err))
		case !checkText(file, data, &d.report):
		case isJSON(file, data):
			parseJSON(file, data, &d.report, d.document)
		default:
			parseYAML(ctx, file, data, &aliases, &d.report, d.document)
		}
	}
	job.run(ctx, opts.Worker, &d.report, d.document)

	desired := schema.Desired{Err: errors.Join(ErrEmpty)}
	if d.found || d.total > 0 {
		desired = d.resolve()
	}
	d.readNeighbours(ctx)
	d.checkKustomizations(desired.Targets[string(schema.Kubernetes)].Namespace)
	desired.Warnings = d.warnings
	return desired
}

// Roots returns the files and folders whose change could alter the result of [Files].
// They are absolute, and need not exist. Folders count with all that is below them.
func Roots(opts Options) []string {
	abs, err := filepath.Abs(opts.Dir)
	if err != nil {
		return nil
	}
	dir, paths := workingDir(abs), opts.Paths
	if len(paths) == 0 {
		paths = defaultPaths
	}
	var roots []string
	for _, path := range paths {
		if path != "-" {
			roots = append(roots, dir.abs(path))
		}
	}
	sources, _ := findSources(dir, opts.Paths, new(report))
	for _, src := range sources {
		if filepath.Ext(src.path) == ".cue" {
			if module, ok := findModule(filepath.Dir(src.path)); ok {
				roots = append(roots, module)
			}
		}
		if src.named && src.linked {
			roots = append(roots, string(src.in))
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}
