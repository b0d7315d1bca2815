package survey

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// Within bounds, a name that is unknown and a name that leads outside must get the same answer. So
// this file gives the answer for every name that finds nothing, whether the files or a survey
// showed that.

// quarry is what a name stands for: a group, or a sandbox at an endpoint. It is zero for a
// name that leads nowhere within the bounds.
type quarry struct{ group, endpoint, name string }

// leadsOutside reports whether the files alone show that the entry is outside the bounds.
func (b Bounds) leadsOutside(e *Endpoint, entry *schema.Sandbox) bool {
	id := e.Backend.Layout.OfEntry(entry)
	return !b.hasTarget(entry.Address.Target) || !b.hasEndpoint(e) || id != partition.All && !b.hasPartition(e, id)
}

// quarries returns those of the scope's names that the survey found within the bounds.
func (s *sources) quarries() (all []quarry) {
	for name, f := range s.asked {
		if !f.OutOfBounds {
			all = append(all, quarry{endpoint: f.Endpoint, name: name})
		}
	}
	for _, group := range s.endpoint.askedGroups {
		if slices.ContainsFunc(s.survey.Facts, func(f *rules.Facts) bool { return slices.Contains(f.Groups, group) }) {
			all = append(all, quarry{group: group})
		}
	}
	return all
}

// fruitless reports whether a survey within bounds found none of the names, or could read no
// labels. The caller must then not learn that the survey took place at all.
func (s *Survey) fruitless() bool {
	b := s.surveyor.Bounds
	return b.Confines() && s.Endpoint.named() && len(s.quarries) == 0 || b.ByLabel() && s.Unreachable != nil
}

// unfound returns a problem for each name that the surveys did not find. With [Scope.Discover],
// keys get no problem and are returned instead. With bounds by label, unfound also says if a survey
// was incomplete, but not which one or why. That survey may have been made for sandboxes outside
// the bounds, and the engine's error may name them.
func (r *resolver) unfound(ctx context.Context, scope Scope, surveys []*Survey) (keys []string, _ error) {
	if !r.surveyor.Bounds.Confines() {
		return nil, nil
	}
	found, down := map[quarry]bool{}, map[string]bool{}
	var incomplete error
	for _, s := range surveys {
		if s == nil {
			continue
		} else if s.incomplete {
			incomplete = report.Problemf(report.CodeUnreachable, "an engine does not answer, or refuses, so sandboxes may have been missed")
		}
		for _, q := range s.quarries {
			found[q] = true
		}
		if s.Unreachable != nil {
			down[s.Endpoint.Backend.Info.Endpoint] = true
		}
	}
	anyDown := sync.OnceValue(func() bool { return r.anyDown(ctx) })
	problems := []error{incomplete}
	for _, name := range scope.Names {
		q, sought := r.quarries[name]
		switch isKey := !strings.Contains(name, "/"); {
		case !sought || found[q]:
		case isKey && scope.Discover:
			keys = append(keys, name)
		case isKey && anyDown(), !isKey && q != quarry{} && down[q.endpoint]:
			problems = append(problems, cannotLookFor(name))
		default:
			problems = append(problems, doesNotExist(name))
		}
	}
	return keys, errors.Join(problems...)
}

func doesNotExist(name string) *report.Problem {
	return report.Problemf(report.CodeNotFound, "%s does not exist", name)
}

func cannotLookFor(name string) *report.Problem {
	problem := report.Problemf(report.CodeUnreachable, "it cannot be looked for while an engine does not answer; try again")
	problem.Name = name
	return problem
}

// anyDown reports whether any target within the bounds is down. It tries them all, because trying
// only the target that a key leads to would reveal that the key exists.
func (r *resolver) anyDown(ctx context.Context) bool {
	isDown := func(e *Endpoint) bool { return r.surveyor.Bounds.hasEndpoint(e) && !answers(ctx, e.Backend) }
	return slices.Contains(sideBySide(r.endpoints, isDown), true)
}

// answers reports whether the engine answers, by asking about a sandbox that is not expected to
// exist. A refusal counts as an answer.
func answers(ctx context.Context, b *backend.Backend) bool {
	name := b.Layout.Qualify("sandhold-probe")
	if b.Layout.Home() == partition.All {
		name = "default/sandhold-probe"
	}
	_, err := b.Follow(ctx, drivers.Ref{Name: name})
	return err == nil || errors.Is(err, drivers.ErrForbidden)
}
