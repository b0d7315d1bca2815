package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
)

// tie is how one sandbox needs another, after the ways that container engines have.
type tie struct {
	dependent, needed string // native IDs
	kind              string // requires, pid, network or depends_on
	awaits            drivers.Milestone
}

// tiedEngine is a back end in memory whose calls reach other sandboxes. A start also starts
// what is required, and fails if a shared namespace is down. A stop kills those who share the
// process namespace, and a transient sandbox is removed when it is killed.
type tiedEngine struct {
	*drivertest.Fake
	// startDelay is how long a start is on its way.
	startDelay time.Duration
	// effect hears of each thing that a call does to a sandbox: start, stop, kill, delete or
	// fail to start. It is called before the sandbox changes, and with mu held.
	effect func(what string, sb drivers.Sandbox)

	mu   sync.Mutex
	ties []tie
}

func (e *tiedEngine) byID(nativeID string) drivers.Sandbox {
	sb, _ := e.Inspect(context.Background(), drivers.Ref{NativeID: nativeID}) // Nothing intercepts it.
	return sb
}

func (e *tiedEngine) setPhase(sb drivers.Sandbox, phase schema.Phase) {
	e.Change(sb.Name, func(sb *drivers.Sandbox) { sb.Phase = phase })
}

// Links returns every link, which is more than it has to.
func (e *tiedEngine) Links(context.Context, []drivers.Sandbox) (links []drivers.Link, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range e.ties {
		loss := map[string]drivers.Loss{"pid": drivers.LossKilled, "network": drivers.LossCutOff}[t.kind]
		link := drivers.Link{Dependent: e.byID(t.dependent), Needed: e.byID(t.needed), Cause: t.kind, Starts: t.kind == "requires", Loss: loss, Awaits: t.awaits}
		if link.Dependent.Phase != schema.Missing && link.Needed.Phase != schema.Missing {
			links = append(links, link)
		}
	}
	return links, nil
}

func (e *tiedEngine) Resume(ctx context.Context, seen drivers.Sandbox) error {
	time.Sleep(e.startDelay)
	e.mu.Lock()
	defer e.mu.Unlock()
	sb := e.byID(seen.NativeID)
	if sb.Version != seen.Version {
		return drivers.ErrStale
	}
	if sb.Phase != schema.Paused {
		if slices.ContainsFunc(e.ties, func(t tie) bool {
			return t.dependent == sb.NativeID && (t.kind == "pid" || t.kind == "network") && e.byID(t.needed).Phase == schema.Suspended
		}) {
			e.effect("fail to start", sb)
			return drivers.NoEffect(errors.New("cannot join a container that is not running"))
		}
		e.startRequired(sb)
	}
	e.effect("start", sb)
	return e.Fake.Resume(ctx, seen)
}

func (e *tiedEngine) startRequired(sb drivers.Sandbox) {
	for _, t := range e.ties {
		if needed := e.byID(t.needed); t.dependent == sb.NativeID && t.kind == "requires" && needed.Phase != schema.Missing {
			e.startRequired(needed)
			if needed.Phase == schema.Suspended {
				e.effect("start", needed)
				e.setPhase(needed, schema.Running)
			}
		}
	}
}

func (e *tiedEngine) Suspend(ctx context.Context, seen drivers.Sandbox, grace time.Duration) error {
	return e.end("stop", seen, func() error { return e.Fake.Suspend(ctx, seen, grace) })
}

func (e *tiedEngine) Delete(ctx context.Context, seen drivers.Sandbox) error {
	return e.end("delete", seen, func() error { return e.Fake.Delete(ctx, seen) })
}

func (e *tiedEngine) end(what string, seen drivers.Sandbox, do func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	sb := e.byID(seen.NativeID)
	e.effect(what, sb)
	err := do()
	if err == nil && !sb.Stopped() {
		e.killGuests(sb)
	}
	return err
}

func (e *tiedEngine) killGuests(host drivers.Sandbox) {
	for _, t := range e.ties {
		if guest := e.byID(t.dependent); t.needed == host.NativeID && t.kind == "pid" && !guest.Stopped() {
			e.effect("kill", guest)
			if guest.Transient != "" {
				e.setPhase(guest, schema.Missing)
			} else {
				e.setPhase(guest, schema.Suspended)
			}
			e.killGuests(guest)
		}
	}
}

func (e *tiedEngine) String() string {
	all, _ := e.Observe(context.Background(), nil)
	text := ""
	for _, sb := range all.Sandboxes {
		text += fmt.Sprintf(" %s=%s:%s", sb.Name, sb.NativeID[len(sb.NativeID)-2:], sb.Phase)
	}
	return cmp.Or(text, " empty")
}
