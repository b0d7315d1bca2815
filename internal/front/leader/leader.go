// Package leader lets one of several replicas work at a time, through a Kubernetes Lease.
//
// It keeps to the protocol of client-go's leaderelection, so replicas that use either can
// share a lease. It does not use that package, which links the types of every Kubernetes
// API and so slows the start of every command.
package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/sandhold/sandhold/internal/base/wait"
)

const (
	// A follower takes a lease that it has seen unchanged for leaseDuration. The leader
	// gives up renewDeadline after it sent its last renewal, which leaves it time to stop.
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
	// requestTimeout lets a renewal be tried twice, and bounds the release on exit.
	requestTimeout = 3 * time.Second
)

// Replica is one of those that share a lease.
type Replica struct {
	Identity string
	// Follow runs while the replica has to wait for the lease. It has returned before Lead begins.
	Follow func(context.Context)
	// Lead runs while the replica holds the lease.
	Lead func(context.Context) error
	// Warn is told why the lease cannot be reached, once for each cause.
	Warn func(error)
}

// Run waits until the replica holds the lease NAMESPACE/NAME in the default cluster, and
// then calls its Lead. If the lease is lost, Lead's context ends and Run returns an error.
// Otherwise Run returns what Lead does, after releasing the lease. If ctx ends before
// the election, Run returns nil.
func Run(ctx context.Context, name string, getenv func(string) string, replica Replica) error {
	l, err := openLease(name, replica.Identity, getenv)
	if err != nil {
		return err
	}
	// Without the rights, trying again is pointless. Any other error, such as an outage, may pass.
	if _, err := l.get(ctx); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fmt.Errorf("cannot read the lease %s: %w: see deploy/kubernetes/watch.yaml for the rights that it takes", name, err)
	}
	var following sync.WaitGroup
	waiting, stopWaiting := context.WithCancel(ctx)
	defer following.Wait()
	follow := sync.OnceFunc(func() { following.Go(func() { replica.Follow(waiting) }) })
	won, elected := l.await(ctx, follow, replica.Warn)
	stopWaiting()
	if !elected {
		return nil
	}

	// The lease is renewed until Lead has returned, however long after ctx that is.
	term, resign := context.WithCancel(context.WithoutCancel(ctx))
	work, stop := context.WithCancel(ctx)
	var lost error
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer stop()
		lost = l.keep(term, won)
	})
	following.Wait()
	err = replica.Lead(work)
	resign()
	renewing.Wait()
	l.release(context.WithoutCancel(ctx))
	if lost != nil {
		return fmt.Errorf("lost the lease %s: %w", name, lost)
	}
	return err
}

// await returns when the claim that won was sent, or false if ctx ends first. It calls
// failed after each claim that does not win.
func (l *lease) await(ctx context.Context, failed func(), warn func(error)) (won time.Time, elected bool) {
	warned := ""
	for ctx.Err() == nil {
		sent := time.Now()
		err := l.claim(ctx)
		if err == nil {
			return sent, true
		}
		failed()
		lostRace := errors.Is(err, errTaken) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if !lostRace && ctx.Err() == nil && err.Error() != warned {
			warned = err.Error()
			warn(fmt.Errorf("cannot try to take the lease: %w", err))
		}
		_ = wait.For(ctx, retryPeriod)
	}
	return time.Time{}, false
}

// keep renews the lease until ctx ends, or returns why it is lost.
func (l *lease) keep(ctx context.Context, renewed time.Time) error {
	for {
		var err error
		renewed, err = l.renewBy(ctx, renewed.Add(renewDeadline))
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// renewBy returns when the renewal that succeeded was sent.
func (l *lease) renewBy(ctx context.Context, deadline time.Time) (sent time.Time, err error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		if wait.For(ctx, retryPeriod) != nil {
			return sent, fmt.Errorf("it could not be renewed for %s: %w", renewDeadline, cmp.Or(err, ctx.Err()))
		}
		sent = time.Now()
		err = l.claim(ctx)
		if err == nil || errors.Is(err, errTaken) {
			return sent, err
		}
	}
}
