package load

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/sandhold/sandhold/schema"
)

// Glimpse is what the files say before their CUE has been evaluated.
type Glimpse struct {
	Targets   map[string]schema.Target
	Sandboxes []schema.Sandbox
	// HasAllTargets is set if the files that were not read cannot declare or change a target.
	HasAllTargets bool
}

// WithoutCUE reads only the YAML and JSON files, for a caller that cannot wait for [Files]. It does not read
// streams, because they can be read only once. It reports no errors.
func WithoutCUE(ctx context.Context, opts Options) Glimpse {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return Glimpse{}
	}
	sources, _ := findSources(workingDir(dir), opts.Paths, new(report))
	hasAllTargets := true
	sources = slices.DeleteFunc(sources, func(src source) bool {
		leftOut := src.in == "" || filepath.Ext(src.path) == ".cue"
		if leftOut && src.mayDeclareTargets(ctx) {
			hasAllTargets = false
		}
		return leftOut
	})
	d := newDecoder(workingDir(dir), opts.Now)
	d.partial = true
	desired := d.read(ctx, sources, opts)
	return Glimpse{Targets: desired.Targets, Sandboxes: desired.Sandboxes, HasAllTargets: hasAllTargets}
}

// mayDeclareTargets guesses from the text of a file that is not evaluated whether it could declare a target.
// A CUE file can do so only with the word "targets", by embedding a file, or by importing a package of its
// module.
func (s source) mayDeclareTargets(ctx context.Context) bool {
	if s.in == "" {
		return true
	}
	text, err := s.read(ctx, nil)
	signs := `\btargets\b|@embed`
	if _, inModule := findModule(filepath.Dir(s.path)); inModule {
		signs += `|\bimport\b`
	}
	return err != nil || regexp.MustCompile(signs).Match(text)
}

// Exist reports whether there is anything for [Files] to read, without reading it.
func Exist(opts Options) bool {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return true // Files says what is wrong.
	}
	_, exist := findSources(workingDir(dir), opts.Paths, new(report))
	return exist
}
