package survey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// discovers reports whether the scope includes the user's own engines. It does so only when there
// are no files at all, because files say which engines may be reached, even if they are broken or
// empty. The state does not count: it only says which engines have been reached so far.
func (r *resolver) discovers(scope Scope) bool {
	noFiles := r.desired.Err == nil && r.desired.Targets == nil && len(r.desired.Sandboxes) == 0
	return r.surveyor.Discover && scope.Discover && noFiles && scope.Labels == nil
}

// ownEngines returns the default targets that follow the settings of an engine's own client.
func (r *resolver) ownEngines() (targets []string) {
	for _, driver := range []schema.Driver{schema.Docker, schema.Podman, schema.Kubernetes, schema.Libvirt} {
		if r.checkDriver(schema.Target{Driver: driver}) == nil {
			targets = append(targets, string(driver))
		}
	}
	return targets
}

// discover adds the user's own engines. The state learns of one only if something is held there.
func (r *resolver) discover(scope Scope) {
	if !r.discovers(scope) {
		return
	}
	known := len(r.endpoints)
	for _, name := range r.ownEngines() {
		_, _ = r.findTarget(name) // It fails only for a remembered target of a driver that may not be used.
	}
	for _, e := range r.endpoints[known:] {
		e.Recalled = true
	}
	r.markDiscovered(scope)
}

// markDiscovered marks the endpoints that the state does not remember. Their engines may not be installed at all.
func (r *resolver) markDiscovered(scope Scope) {
	for _, e := range r.endpoints {
		isThere := func(t state.Target) bool { return t.Endpoint == e.Backend.Info.Endpoint }
		e.discovered = r.discovers(scope) && !slices.ContainsFunc(r.remembered, isThere)
	}
}

// discovery is what became of the attempts to reach discovered endpoints. It is safe for concurrent use.
type discovery struct {
	mu    sync.Mutex
	tried map[*Endpoint]error
}

// detect checks whether a discovered endpoint's engine is there, and records the result. For any
// other endpoint it returns nil.
func (d *discovery) detect(ctx context.Context, e *Endpoint) (err error) {
	if e.discovered {
		err = e.Backend.Call(ctx, func(ctx context.Context) error { return detect(ctx, e.Backend) })
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tried == nil {
		d.tried = map[*Endpoint]error{}
	}
	d.tried[e] = err
	return err
}

func detect(ctx context.Context, b *backend.Backend) error {
	if detector, ok := drivers.As[drivers.Detector](b.Driver); ok {
		return detector.Detect(ctx)
	}
	return nil
}

// isAbsent reports whether an error from detect means that the engine is not installed or not set
// up, as opposed to being down for a moment.
func isAbsent(e *Endpoint, err error) bool {
	return e.discovered && (e.Backend.Broken != nil || errors.Is(err, drivers.ErrNotInstalled) || errors.Is(err, drivers.ErrNoSocket))
}

// down returns a problem for each engine that is installed but does not answer. The problems are
// errors if strict is set, and otherwise warnings.
func (d *discovery) down(strict bool) (all []report.Problem) {
	code := report.CodeNotice
	if strict {
		code = report.CodeUnreachable
	}
	for _, e := range d.endpoints() {
		if err := d.tried[e]; err != nil && !isAbsent(e, err) {
			all = append(all, *report.Problemf(code, "target %s cannot be observed: %v", e.Target(), err))
		}
	}
	return all
}

// notice says which engines were tried, if any of them was discovered.
func (d *discovery) notice() []report.Problem {
	endpoints := d.endpoints()
	if !slices.ContainsFunc(endpoints, func(e *Endpoint) bool { return e.discovered }) {
		return nil
	}
	// Once an engine has answered, it is enough to name the others that this machine does not have.
	answered := slices.ContainsFunc(endpoints, func(e *Endpoint) bool { return d.tried[e] == nil })
	attempts := make([]string, len(endpoints))
	for i, e := range endpoints {
		attempts[i] = e.Target()
		err := d.tried[e]
		if answered && isAbsent(e, err) && !errors.Is(err, drivers.ErrNoSocket) {
			attempts[i] += " (not found)"
			continue
		}
		if at := e.Backend.Info.Endpoint; at != "" {
			attempts[i] += " at " + at
		}
		if isAbsent(e, err) {
			attempts[i] += fmt.Sprintf(" (%v)", err)
		} else if err != nil {
			attempts[i] += " (no answer)"
		}
	}
	return []report.Problem{*report.Problemf(report.CodeNotice, "no sandboxes.yaml was read, so these engines were tried: %s", strings.Join(attempts, "; "))}
}

func (d *discovery) endpoints() []*Endpoint {
	return slices.SortedFunc(maps.Keys(d.tried), func(a, b *Endpoint) int { return strings.Compare(a.ID(), b.ID()) })
}
