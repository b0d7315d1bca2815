package reconcile

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/lease"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// LeaseRequest asks for a lease on every sandbox in its scope, which must choose some.
type LeaseRequest struct {
	Scope
	// For or Until says how long it lasts, from [schema.MinLease] to [schema.MaxLease].
	// With neither, it lasts for the sandbox's idleAfter.
	For   *time.Duration
	Until time.Time
	// Reason is stored with the lease. One that is too long or has line breaks is made to fit.
	Reason string
	// End ends the lease, whoever took it. The sandbox is then stopped by Apply or Watch.
	End bool
	// Wake is for a proxy. It also waits until the sandbox is healthy, and lasts for 15 minutes
	// if neither the request nor the files give a length.
	Wake bool
}

// Lease keeps the sandboxes in scope, and those that they need, Running for a time. It wakes
// them, waits until they run, and never shortens a lease. It refuses a sandbox that is held,
// Released, expired or declared Suspended. While the files are broken it wakes nothing.
func (r *Reconciler) Lease(ctx context.Context, desired schema.Desired, req LeaseRequest) (*Report, error) {
	done, _ := r.lease(ctx, desired, req)
	return conclude(done)
}

func (r *Reconciler) lease(ctx context.Context, desired schema.Desired, req LeaseRequest) (*Report, *lease.Grant) {
	taker := lease.Taker{
		Terms: lease.Terms{For: req.For, Until: req.Until, Holder: r.request().Actor, Reason: leaseReason(req), Wake: req.Wake},
		Files: rules.Files{Broken: desired.Err != nil}, Request: r.commandRequest, Run: r.run, Patience: r.config.Timeouts.Resume,
	}
	if req.End && (req.For != nil || !req.Until.IsZero()) {
		return problem(CodeInvalid, "either end the lease or say how long it lasts, but not both"), nil
	} else if err := taker.Terms.Check(r.now()); err != nil {
		return Failed(err), nil
	}
	var mu sync.Mutex
	var grant *lease.Grant
	done := r.eachChosen(ctx, desired, req.internal(), func(found *survey.Survey, chosen []*rules.Facts) *Report {
		if req.End {
			return taker.End(ctx, found, chosen)
		}
		done, granted := taker.Take(ctx, found, chosen)
		mu.Lock()
		defer mu.Unlock()
		grant = granted
		return done
	})
	if !req.End && done.Err() == nil && !slices.ContainsFunc(done.Sandboxes, func(s Status) bool { return s.Lease != nil && s.Wanted != nil }) {
		done = report.Merge(done, problem(CodeNotFound, "nothing was leased, since every chosen sandbox was skipped"))
	}
	if desired.Err != nil {
		blameFiles(done)
	}
	return done, grant
}

// blameFiles turns the errors that the broken part of the files may have caused, such as an unknown
// key, into errors about the files. A client that is renewing a lease then tries again, instead of
// giving the lease up.
func blameFiles(done *Report) {
	for i, p := range done.Problems {
		if p.Code == CodeNotFound || p.Code == CodeInvalid {
			done.Problems[i].Code, done.Problems[i].Message = CodeInvalidFiles, "the files have errors, which may be why: "+p.Message
		}
	}
	done.Problems = append(done.Problems, problem(CodeNotice, "the files have errors, so nothing is woken; see sandhold validate").Problems...)
}

func leaseReason(req LeaseRequest) string {
	reason, _ := fitReason(req.Reason)
	return reason
}

// LessorConfig is how a [Lessor] gets the files.
type LessorConfig struct {
	// Load reads the files. Reload signals that they may have changed.
	Load   func(context.Context) schema.Desired
	Reload <-chan struct{}
}

// Lessor is [Reconciler.Lease] for a server. Requests for one sandbox that arrive together
// share one wake. Where the engine announces changes, most renewals are answered from
// memory. It is safe for concurrent use.
type Lessor struct {
	life   context.Context
	load   func(context.Context) schema.Desired
	memory *lease.Memory
}

// NewLessor returns a Lessor that works until ctx ends.
func (r *Reconciler) NewLessor(ctx context.Context, config LessorConfig) *Lessor {
	return &Lessor{life: ctx, load: config.Load, memory: lease.NewMemory(ctx, r.store, config.Load, config.Reload, r.now)}
}

// Lease takes a lease through the given view of the Lessor's reconciler. If ctx ends, Lease stops
// waiting but the wake goes on. Other callers may get the same report, so do not change it.
func (l *Lessor) Lease(ctx context.Context, as *Reconciler, req LeaseRequest) (*Report, error) {
	key, renews := renewalKey(as, req)
	if renews {
		if known := l.memory.Recall(key); known != nil {
			return known, nil
		}
	}
	answer := make(chan *Report, 1)
	go func() {
		if renews {
			answer <- l.memory.Renew(key, leaseReason(req), func(ctx context.Context, desired schema.Desired) (*Report, *lease.Grant) {
				return as.lease(ctx, desired, req)
			})
			return
		}
		done, _ := as.lease(l.life, l.load(l.life), req)
		for _, s := range done.Sandboxes {
			l.memory.Forget(s.Address.Name)
		}
		answer <- done
	}()
	select {
	case done := <-answer:
		return done, done.Err()
	case <-ctx.Done():
		return conclude(problem(CodeUnreachable, "it is not running yet, and is still being woken; ask again"))
	}
}

// renewalKey reports whether the request looks like a renewal: it has one name, and no fixed end.
// If so, it returns the key under which the answer is remembered.
func renewalKey(as *Reconciler, req LeaseRequest) (_ lease.Key, renews bool) {
	chooses := req.Labels != nil || req.Match != nil || req.Namespace != "" || len(req.Targets) > 0
	if len(req.Names) != 1 || chooses || req.End || !req.Until.IsZero() || req.For != nil && *req.For == 0 {
		return lease.Key{}, false
	}
	key := lease.Key{Name: req.Names[0], Actor: as.config.Origin.Actor, Wake: req.Wake}
	if b := as.bounds; b.Target != "" || len(b.Namespaces)+len(b.Labels) > 0 {
		key.Bounds = fmt.Sprintf("%q", b)
	}
	if req.For != nil {
		key.For = *req.For
	}
	return key, true
}
