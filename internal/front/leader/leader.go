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

// Run waits until identity holds the lease NAMESPACE/NAME in the default cluster, and
// then calls lead. If the lease is lost, lead's context ends and Run returns an error.
// Otherwise Run returns what lead does, after releasing the lease. If ctx ends before
// the election, Run returns nil. It tells warn why it cannot reach the lease, once for each cause.
func Run(ctx context.Context, name, identity string, getenv func(string) string, warn func(error), lead func(ctx context.Context) error) error {
	l, err := openLease(name, identity, getenv)
	if err != nil {
		return err
	}
	// It would try for ever in vain. Anything else may pass, such as an outage.
	if _, err := l.get(ctx); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fmt.Errorf("cannot read the lease %s: %w: see deploy/kubernetes/watch.yaml for the rights that it takes", name, err)
	}
	won, elected := l.await(ctx, warn)
	if !elected {
		return nil
	}

	// The lease is renewed until lead has returned, however long after ctx that is.
	term, resign := context.WithCancel(context.WithoutCancel(ctx))
	work, stop := context.WithCancel(ctx)
	var lost error
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer stop()
		lost = l.keep(term, won)
	})
	err = lead(work)
	resign()
	renewing.Wait()
	l.release(context.WithoutCancel(ctx))
	if lost != nil {
		return fmt.Errorf("lost the lease %s: %w", name, lost)
	}
	return err
}

// await returns when the claim that won was sent, or false if ctx ends first.
func (l *lease) await(ctx context.Context, warn func(error)) (won time.Time, elected bool) {
	warned := ""
	for ctx.Err() == nil {
		sent := time.Now()
		err := l.claim(ctx)
		if err == nil {
			return sent, true
		}
		lostRace := errors.Is(err, errTaken) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if !lostRace && ctx.Err() == nil && err.Error() != warned {
			warned = err.Error()
			warn(fmt.Errorf("cannot stand for the lease: %w", err))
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
