// Package leader lets one of several replicas work at a time, through a Kubernetes Lease.
package leader

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/sandhold/sandhold/internal/base/kubeconfig"
	"github.com/sandhold/sandhold/schema"
)

const (
	// A follower takes a lease that it has seen unchanged for leaseDuration. The leader
	// gives up after failing to renew for renewDeadline, which leaves it time to stop.
	leaseDuration = 15 * time.Second
	renewDeadline = 8 * time.Second
	retryPeriod   = 2 * time.Second
	// requestTimeout lets a renewal be tried twice, and bounds the release on exit.
	requestTimeout = 3 * time.Second
)

// Run waits until identity holds the lease NAMESPACE/NAME in the default cluster, and
// then calls lead. If the lease is lost, lead's context ends and Run returns an error.
// Otherwise Run returns what lead does, after releasing the lease. If ctx ends before
// the election, Run returns nil.
//
// The election logs through the logr logger in ctx, or else through klog.
func Run(ctx context.Context, lease, identity string, getenv func(string) string, lead func(ctx context.Context) error) error {
	lock, err := newLock(lease, identity, getenv)
	if err != nil {
		return err
	}
	// The elector would try for ever in vain. Anything else may pass, such as an outage.
	if _, _, err := lock.Get(ctx); apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return fmt.Errorf("cannot read the lease %s: %w: see deploy/kubernetes/watch.yaml for the rights that it takes", lease, err)
	}
	terms := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { terms <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("cannot stand for the lease %s: %w", lease, err)
	}

	// The lease is renewed until lead has returned, however long after ctx that is.
	campaign, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	var electing sync.WaitGroup
	electing.Go(func() { elector.Run(campaign) })
	defer func() {
		withdraw()
		electing.Wait()
		if elector.IsLeader() {
			release(context.WithoutCancel(ctx), lock)
		}
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-terms:
		work, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(term, stop)()
		if err = lead(work); term.Err() != nil {
			return fmt.Errorf("lost the lease %s: it could not be renewed for %s", lease, renewDeadline)
		}
		return err
	}
}

func newLock(lease, identity string, getenv func(string) string) (*resourcelock.LeaseLock, error) {
	namespace, name, _ := strings.Cut(lease, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q is not a lease: write NAMESPACE/NAME", lease)
	}
	config, _, err := kubeconfig.Load(schema.Target{Driver: schema.Kubernetes}, getenv)
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the lease %s: %w", lease, err)
	}
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}, nil
}

// release spares the next leader its wait. Should that fail, the lease runs out anyway.
// The elector's own ReleaseOnCancel would also let go of a lease that it fails to renew,
// before telling lead to stop.
func release(ctx context.Context, lock *resourcelock.LeaseLock) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if record, _, err := lock.Get(ctx); err == nil && record.HolderIdentity == lock.Identity() {
		record.HolderIdentity = ""
		_ = lock.Update(ctx, *record)
	}
}
