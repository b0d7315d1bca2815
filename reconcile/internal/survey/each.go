package survey

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Each surveys the endpoints in scope side by side, and hands each survey to do as soon as
// it is ready. So an engine that hangs delays no other. An endpoint may be surveyed once more
// for each name that takes a search.
func (s Surveyor) Each(ctx context.Context, desired schema.Desired, scope Scope, do func(*Survey) *report.Report) *report.Report {
	if scope.Discover && (len(scope.Names) > 0 || scope.PID != 0) {
		return s.eachFound(ctx, desired, scope, do)
	}
	all, _ := s.each(ctx, desired, scope, do)
	return all
}

// each is Each for a scope whose names are all keys or addresses. With [Scope.Discover], it does
// not report the keys that lead outside the bounds. It returns them in outside, for its caller to
// handle.
func (s Surveyor) each(ctx context.Context, desired schema.Desired, scope Scope, do func(*Survey) *report.Report) (_ *report.Report, outside []string) {
	r := s.resolver(desired)
	endpoints, unknown := r.resolve(ctx, scope)
	var engines discovery
	surveys := make([]*Survey, len(endpoints))
	reports := sideBySide(endpoints, func(e *Endpoint) *report.Report {
		if engines.detect(ctx, e) != nil {
			return &report.Report{}
		}
		found, err := s.Survey(ctx, e, scope)
		surveys[slices.Index(endpoints, e)] = found
		if err != nil || found.fruitless() {
			return report.Failed(err)
		}
		return found.withSuggestions(do(found))
	})
	outside, unfound := r.unfound(ctx, scope, surveys)
	// If a search for holds reached no engine, it must fail, and not say that there are no holds.
	blind := scope.Recall != nil && !slices.ContainsFunc(surveys, func(found *Survey) bool { return found != nil })
	tried := &report.Report{Problems: slices.Concat(engines.notice(), engines.down(scope.Strict || blind))}
	return report.Merge(append(reports, tried, report.Failed(errors.Join(unknown, unfound)))...), outside
}

// sideBySide returns what do gives for each endpoint.
func sideBySide[T any](endpoints []*Endpoint, do func(*Endpoint) T) []T {
	results := make([]T, len(endpoints))
	var wg sync.WaitGroup
	for i, e := range endpoints {
		wg.Go(func() { results[i] = do(e) })
	}
	wg.Wait()
	return results
}
