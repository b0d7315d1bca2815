package survey

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// finder turns the clues of one scope into addresses, and has each surveyed as soon as it is known.
type finder struct {
	surveyor Surveyor
	desired  schema.Desired
	scope    Scope
	// everywhere returns the endpoints to search for a clue that names no target.
	everywhere func() ([]*Endpoint, error)
	engines    discovery
	// turns bounds the searches that are under way.
	turns chan struct{}
}

// eachFound is [Surveyor.Each] for a scope that may have clues. A key or an address waits for no search.
func (s Surveyor) eachFound(ctx context.Context, desired schema.Desired, scope Scope, do func(*Survey) *report.Report) *report.Report {
	if err := scope.check(); err != nil {
		return report.Failed(err)
	}
	f := &finder{surveyor: s, desired: desired, scope: scope, turns: make(chan struct{}, inspections)}
	f.everywhere = sync.OnceValues(func() ([]*Endpoint, error) { return f.places(ctx, scope.Targets) })
	do = onceEach(do)

	reports := make([]*report.Report, len(scope.Names)+1)
	var wg sync.WaitGroup
	seek := func(i int, c clue) { wg.Go(func() { reports[i] = f.follow(ctx, c, do) }) }
	var known []string
	r := s.resolver(desired)
	for i, name := range scope.Names {
		if c, isClue := r.clueIn(ctx, name, scope.partition()); isClue {
			seek(i+1, c)
		} else {
			known = append(known, name)
		}
	}
	if scope.PID != 0 {
		seek(0, processClue(scope.PID))
	} else if len(known) > 0 {
		var outside []string
		reports[0], outside = s.each(ctx, desired, scope.naming(known...), do)
		for _, key := range outside { // This caller must not learn that the word is a key, so it is searched for as a name.
			seek(slices.Index(scope.Names, key)+1, bareClue(key))
		}
	}
	wg.Wait()
	reports = slices.DeleteFunc(reports, func(r *report.Report) bool { return r == nil })
	return report.Merge(append([]*report.Report{{Problems: f.engines.notice()}}, reports...)...)
}

// naming returns a copy of the scope that chooses only these keys and addresses. It drops the
// namespace, unless the caller gave one of the addresses. That combination is an error, which the
// resolver must still report.
func (s Scope) naming(names ...string) Scope {
	isGivenAddress := func(name string) bool { return strings.Contains(name, "/") && slices.Contains(s.Names, name) }
	if !slices.ContainsFunc(names, isGivenAddress) {
		s.Namespace = ""
	}
	s.Names, s.Targets, s.PID = names, nil, 0
	return s
}

// onceEach keeps do from getting a sandbox twice, when several names lead to it.
func onceEach(do func(*Survey) *report.Report) func(*Survey) *report.Report {
	var taken sync.Map
	return func(found *Survey) *report.Report {
		for _, f := range found.Selected() {
			first, _ := taken.LoadOrStore(quarry{endpoint: cmp.Or(f.Endpoint, f.Address.Target), name: f.Seen.Name}, found)
			f.Selected = first == found
		}
		return do(found)
	}
}

// follow surveys the sandbox that the clue stands for, or says why there is no such one.
func (f *finder) follow(ctx context.Context, c clue, do func(*Survey) *report.Report) *report.Report {
	f.turns <- struct{}{}
	address, said := f.identify(ctx, c)
	<-f.turns
	if address == "" {
		return said
	}
	done, _ := f.surveyor.each(ctx, f.desired, f.scope.naming(address), do)
	return report.Merge(said, done)
}

// places returns the endpoints of the targets. With no targets, it returns every endpoint that a
// search should cover.
func (f *finder) places(ctx context.Context, targets []string) ([]*Endpoint, error) {
	r := f.surveyor.resolver(f.desired)
	if len(targets) > 0 {
		return r.resolve(ctx, Scope{Targets: targets, Namespace: f.scope.Namespace})
	} else if err := r.readTargets(ctx); err != nil {
		return nil, err
	}
	targets = r.targetNames(!r.soundFiles())
	if r.discovers(f.scope) {
		targets = append(targets, r.ownEngines()...)
	}
	if len(targets) == 0 {
		return nil, nil
	}
	endpoints, _ := r.resolve(ctx, Scope{Targets: targets, Namespace: f.scope.Namespace}) // A target that cannot be used is not searched.
	r.markDiscovered(f.scope)
	return endpoints, nil
}

// identify returns the address of the one sandbox that fits the clue. If there is not exactly one,
// the address is empty and the report has an error.
func (f *finder) identify(ctx context.Context, c clue) (address string, _ *report.Report) {
	if c.target != "" {
		return f.identifyOnTarget(ctx, c)
	}
	endpoints, err := f.everywhere()
	if err != nil {
		return "", report.Failed(err)
	}
	found := f.search(ctx, endpoints, c)
	fits, confined := found.fits(), f.surveyor.Bounds.Confines()
	// An ID or a process belongs to only one sandbox. But a second sandbox with the same name could
	// be on a target that did not answer.
	byName := len(found.named) > 0 || c.Pod != ""
	switch {
	case len(fits) > 1:
		return "", ambiguous(c, fits)
	case len(fits) == 0 && len(found.silent) > 0 && confined:
		return "", report.Failed(cannotLookFor(c.given))
	case len(fits) == 0 && confined:
		return "", report.Failed(doesNotExist(c.given))
	case len(fits) == 0 && len(found.silent) > 0:
		return "", c.problem(report.CodeUnreachable, "not found, but %s%s", found.silence(confined), f.suggest(ctx, found.answered, c))
	case len(fits) == 0:
		return "", report.Failed(report.Problemf(report.CodeNotFound, "no sandbox has %s%s%s", c.description(), found.where(f.scope.partition()), f.suggest(ctx, found.answered, c)))
	case byName && len(found.silent) > 0:
		return "", c.problem(report.CodeUnreachable, "it may fit more than one sandbox, since %s. %s", found.silence(confined), giveAddress(fits[0]))
	case len(found.named) > 0 && f.desired.Err != nil:
		return "", c.problem(report.CodeInvalidFiles, "it may be a key of the files that cannot be read. %s", giveAddress(fits[0]))
	case len(found.silent) > 0:
		return fits[0], c.problem(report.CodeNotice, "taken to mean %s, although %s", fits[0], found.silence(confined))
	}
	return fits[0], &report.Report{}
}

// identifyOnTarget resolves TARGET/ID, which is also a valid address. It treats the clue as that
// address, unless no sandbox has the name and one has the ID.
func (f *finder) identifyOnTarget(ctx context.Context, c clue) (address string, _ *report.Report) {
	endpoints, _ := f.places(ctx, []string{c.target}) // If the target is bad, the survey of the address reports that.
	found := f.search(ctx, endpoints, c)
	isDeclared := slices.ContainsFunc(f.desired.Sandboxes, func(s schema.Sandbox) bool { return s.Address.String() == c.given })
	switch fits := found.fits(); {
	case len(fits) == 0 && len(found.silent) > 0 && f.surveyor.Bounds.Confines():
		return "", report.Failed(cannotLookFor(c.given))
	case len(fits) == 0 && len(found.silent) > 0 && !isDeclared:
		// If the digits are an ID, a hold on them as a name would bind no sandbox, and would later
		// look confirmed.
		return "", c.problem(report.CodeUnreachable, "it may be a container's ID, which cannot be looked up, since %s. Nothing was done: give the container's name", found.silence(false))
	case len(found.named) > 0 || len(fits) == 0:
		return c.given, &report.Report{}
	case len(fits) > 1:
		return "", ambiguous(c, fits)
	default:
		_, name, _ := strings.Cut(fits[0], "/")
		return c.target + "/" + name, &report.Report{}
	}
}

func ambiguous(c clue, fits []string) *report.Report {
	return c.problem(report.CodeInvalid, "it fits %d sandboxes, so nothing was done; give one of these addresses: %s", len(fits), strings.Join(fits, ", "))
}

func giveAddress(address string) string {
	return "Nothing was done: if you mean " + address + ", give that address"
}

// problem returns a problem that is named after the clue, so that no caller attributes it to another sandbox.
func (c clue) problem(code report.Code, format string, args ...any) *report.Report {
	problem := report.Problemf(code, format, args...)
	problem.Name = c.given
	return report.Failed(problem)
}
