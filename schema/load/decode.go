package load

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// The fields of each kind of mapping. A test checks that they agree with the CUE schema.
var (
	fileFields    = []string{"targets", "sandboxes"}
	targetFields  = []string{"driver", "host", "context", "namespace"}
	sandboxFields = []string{
		"target", "name", "namespace", "claim", "match", "mode", "schedule", "idleAfter", "gracePeriod",
		"shutdownTime", "maxAge", "shutdownPolicy", "deleteAfterSuspended", "labels", "holds", "holdOnAlert", "command", "workdir",
	}
	exceptFields   = []string{"labels", "claimLabels", "podLabels", "namespaceLabels", "image"}
	matchFields    = append(slices.Clip(exceptFields), "except")
	scheduleFields = []string{"timeZone", "running", "resume"}
	holdFields     = []string{"reason", "actor", "state"}
)

// decoder gathers the drafts of one run.
type decoder struct {
	report
	dir            workingDir
	now            time.Time
	zones          map[string]*time.Location
	targets        map[string]*targetDraft
	sandboxes      map[string]*sandboxDraft
	manifests      []manifest
	kustomizations []kustomization
	// drivers lists the drivers that the files may use. If it is empty, all are allowed.
	drivers []schema.Driver
	found   bool // some document has sandboxes or targets, even if its list is empty
	full    bool // the files have more than maxSandboxes
}

func newDecoder(dir workingDir, now time.Time) *decoder {
	if now.IsZero() {
		now = time.Now()
	}
	return &decoder{
		dir: dir, now: now,
		zones: map[string]*time.Location{}, targets: map[string]*targetDraft{}, sandboxes: map[string]*sandboxDraft{},
	}
}

func (d *decoder) document(doc *node) {
	if doc.Kind == null {
		return
	}
	if doc.Kind != mapping {
		d.partial = true
		d.check(field{Key: "neither sandhold's nor a Kubernetes manifest", At: doc.At}, doc.mismatch(`a mapping with "sandboxes"`))
		return
	}
	if isKustomization(doc) {
		d.kustomization(doc)
		return
	}
	if isManifest(doc) {
		d.manifest(doc)
		return
	}
	for _, f := range doc.Fields {
		switch {
		case f.Key == "targets":
			d.found = true
			for _, entry := range d.entries(f) {
				d.target(entry)
			}
		case f.Key == "sandboxes":
			d.found = true
			for _, entry := range d.entries(f) {
				d.sandbox(entry)
			}
		case !strings.HasPrefix(f.Key, "x-"):
			d.unreadable(f.At, "unknown field %.80q: %s", f.Key, d.hint(f.Key, slices.Values(fileFields),
				`a file has targets and sandboxes, or is a Kubernetes manifest; start a field of your own with "x-", or "_" in CUE`))
		}
	}
}

// entries returns the entries of a mapping from names to values. A blank value counts as a mapping with no
// entries.
func (d *decoder) entries(f field) []field {
	if f.Value.Kind == null {
		return nil
	}
	if f.Value.Kind != mapping {
		d.check(f, f.Value.mismatch(`a mapping of "NAME: ..." entries`))
	}
	return f.Value.Fields
}

// record returns the known fields of a mapping, and reports any unknown field as an error.
func (d *decoder) record(of field, known []string) (fields []field, ok bool) {
	if of.Value.Kind != mapping {
		return nil, d.check(of, of.Value.mismatch("a mapping with fields such as "+known[0]))
	}
	unknown := func(f field) bool { return !slices.Contains(known, f.Key) }
	if !slices.ContainsFunc(of.Value.Fields, unknown) {
		return of.Value.Fields, true
	}
	for _, f := range of.Value.Fields {
		if unknown(f) {
			d.errorf(f.At, "unknown field %.80q: %s", f.Key, d.hint(f.Key, slices.Values(known), "the fields here are "+strings.Join(known, ", ")))
		}
	}
	return slices.DeleteFunc(slices.Clone(of.Value.Fields), unknown), false
}

// setting is one field of a draft. Several files may set it, as long as they set the same value.
type setting[T any] struct {
	value T
	at    schema.Position
	given bool
	bad   bool // it was invalid, or had two different values; value is zero
}

// set parses f into s.
func set[T any](d *decoder, s *setting[T], f field, parse func(*node) (T, error)) {
	value, err := parse(f.Value)
	switch {
	case !d.check(f, err):
		*s = setting[T]{at: f.At, given: true, bad: true}
	case !s.given:
		*s = setting[T]{value: value, at: f.At, given: true}
	case !s.bad && !reflect.DeepEqual(value, s.value):
		if !f.Repeat {
			d.errorf(f.At, "%.80s differs from the value at %s: keep one", f.Key, s.at)
		}
		*s = setting[T]{at: s.at, given: true, bad: true}
	}
}

// misspelt reports whether an unknown field of n looks like one of names.
func misspelt(n *node, known []string, names ...string) bool {
	return slices.ContainsFunc(n.Fields, func(f field) bool {
		return !slices.Contains(known, f.Key) && slices.Contains(names, closest(f.Key, slices.Values(known)))
	})
}
