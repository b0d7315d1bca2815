package load

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sandhold/sandhold/schema"
)

const (
	maxErrors       = 100
	maxMessageRunes = 600
	// maxComparisons bounds the time that one run spends looking for "did you mean" suggestions.
	maxComparisons = 500_000
)

// errReported stands for an error that is in the report already.
var errReported = errors.New("already reported")

// report collects the errors and warnings of one run.
type report struct {
	errs     []schema.FileError
	warnings []schema.FileError
	total    int // counts repeats too, so that a caller can tell whether a step failed
	dropped  int
	compared int
	// partial is set if some file could not be read. A field that seems to be missing may be in that file, so
	// missing fields are then not reported.
	partial bool
}

func (r *report) errorf(at schema.Position, format string, args ...any) {
	r.total++
	if len(r.errs) == maxErrors {
		r.dropped++
		return
	}
	err := schema.FileError{At: at, Message: fmt.Sprintf("%.*s", maxMessageRunes, fmt.Sprintf(format, args...))}
	if !slices.Contains(r.errs, err) {
		r.errs = append(r.errs, err)
	}
}

// warnf reports something that is valid, but probably not what was meant.
func (r *report) warnf(at schema.Position, format string, args ...any) {
	warning := schema.FileError{At: at, Message: fmt.Sprintf(format, args...)}
	if len(r.warnings) < maxErrors && !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

func (r *report) unreadable(at schema.Position, format string, args ...any) {
	r.partial = true
	r.errorf(at, format, args...)
}

func (r *report) missing(at schema.Position, format string, args ...any) {
	if !r.partial {
		r.errorf(at, format, args...)
	}
}

// check reports what is wrong with a field's value, and returns whether nothing is.
func (r *report) check(f field, err error) bool {
	switch {
	case errors.Is(err, errReported):
		r.total++
	case err != nil:
		r.errorf(f.At, "%.80s: %v", f.Key, err)
	}
	return err == nil
}

func (r *report) err() error {
	slices.SortStableFunc(r.errs, func(a, b schema.FileError) int {
		return cmp.Or(cmp.Compare(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line))
	})
	var errs []error
	for i := range r.errs {
		errs = append(errs, &r.errs[i])
	}
	if r.dropped > 0 {
		errs = append(errs, &schema.FileError{Message: fmt.Sprintf("and %d more errors", r.dropped)})
	}
	return errors.Join(errs...)
}

// hint returns "did you mean ...?" if word looks like a misspelling of a known word. Otherwise it returns
// advice.
func (r *report) hint(word string, known iter.Seq[string], advice string) string {
	if r.compared >= maxComparisons || len(r.errs) == maxErrors {
		return advice
	}
	likely := closest(word, func(yield func(string) bool) {
		for name := range known {
			if r.compared++; r.compared > maxComparisons || !yield(name) {
				return
			}
		}
	})
	if likely == "" {
		return advice
	}
	return fmt.Sprintf("did you mean %q?", likely)
}

// closest returns the name that word is most likely a misspelling of, if any.
func closest(word string, names iter.Seq[string]) (likely string) {
	if len(word) > 64 {
		return ""
	}
	word = strings.ToLower(word)
	best := min(2, len(word)/2)
	for name := range names {
		if len(name) > len(word)+2 {
			continue
		}
		distance := levenshtein.ComputeDistance(word, strings.ToLower(name))
		if distance < best || distance == best && (likely == "" || name < likely) {
			best, likely = distance, name
		}
	}
	return likely
}
