//go:build e2e

package leader_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/front/leader"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

func TestMain(m *testing.M) { rig.Main(m, schema.Kubernetes, nil) }

// replica is one call of Run.
type replica struct {
	stop     context.CancelFunc
	leading  chan struct{} // closed once lead runs
	stopping chan struct{} // closed once lead's context has ended
	finish   chan error    // what lead then returns
	done     chan error
}

func start(t *testing.T, e *kuberig.Engine, identity, kubeconfigVariable string) *replica {
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{stop, make(chan struct{}), make(chan struct{}), make(chan error, 1), make(chan error, 1)}
	getenv := rig.Lookup([]string{"KUBECONFIG=" + rig.Lookup(e.Env())(kubeconfigVariable)})
	go func() {
		following := false
		r.done <- leader.Run(ctx, e.Namespace+"/sandhold", getenv, leader.Replica{
			Identity: identity,
			Warn:     func(error) {},
			Follow: func(ctx context.Context) {
				following = true
				<-ctx.Done()
				following = false
			},
			Lead: func(ctx context.Context) error {
				if following {
					t.Errorf("%s leads while it still follows", identity)
				}
				close(r.leading)
				<-ctx.Done()
				close(r.stopping)
				return <-r.finish
			},
		})
	}()
	return r
}

func (r *replica) awaitLead(t *testing.T) {
	t.Helper()
	select {
	case <-r.leading:
	case err := <-r.done:
		t.Fatalf("Run ended with %v before leading", err)
	}
}

func TestOneReplicaLeadsAtATime(t *testing.T) {
	e := kuberig.BootBare(t)
	lease := func(field string) string {
		return e.Kubectl(t, "get", "lease/sandhold", "--output", "jsonpath={.spec."+field+"}")
	}
	if err := <-start(t, e, "early", "KUBECONFIG").done; !strings.Contains(fmt.Sprint(err), "watch.yaml") {
		t.Fatalf("without rights Run gives %v", err)
	}

	// The shipped manifests are valid under the strictest pod policy, and grant enough.
	e.Kubectl(t, "label", "namespace", e.Namespace, "pod-security.kubernetes.io/warn=restricted")
	e.Kubectl(t, "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename", kuberig.Deployed("watch.yaml"))
	e.Kubectl(t, "apply", "--filename", kuberig.Deployed("watch.yaml"))
	rig.Eventually(t, func() error {
		_, err := rig.Command(e.Env(), "", "kubectl", "auth", "can-i", "update", "leases/sandhold")
		return err
	})

	first := start(t, e, "first", "KUBECONFIG")
	first.awaitLead(t)
	second := start(t, e, "second", "KUBECONFIG")

	// A leader keeps its lease while it winds down.
	first.stop()
	<-first.stopping
	renewed := lease("renewTime")
	rig.Eventually(t, func() error {
		if lease("renewTime") == renewed {
			return errors.New("the lease is not renewed")
		}
		return nil
	})
	if holder := lease("holderIdentity"); holder != "first" {
		t.Fatalf("while the first still works, the holder is %q", holder)
	}
	first.finish <- errors.ErrUnsupported
	if err := <-first.done; !errors.Is(err, errors.ErrUnsupported) || lease("holderIdentity") == "first" {
		t.Fatalf("Run gives %v and leaves the lease to %q", err, lease("holderIdentity"))
	}
	second.awaitLead(t)

	// A follower that gives up leaves the lease alone.
	quitter := start(t, e, "quitter", "KUBECONFIG")
	quitter.stop()
	if err := <-quitter.done; err != nil || lease("holderIdentity") != "second" {
		t.Fatalf("a follower gives %v and leaves the lease to %q", err, lease("holderIdentity"))
	}

	// A leader that is cut off stops before another starts.
	third := start(t, e, "third", "RIG_ADMIN_KUBECONFIG")
	e.Hang(t)
	select {
	case <-second.stopping:
	case <-third.leading:
		t.Fatal("two replicas lead")
	}
	second.finish <- nil
	if err := <-second.done; !strings.Contains(fmt.Sprint(err), "lost the lease") {
		t.Fatalf("cut off, Run gives %v", err)
	}
	third.awaitLead(t)
	third.stop()
	third.finish <- nil
	if err := <-third.done; err != nil || lease("holderIdentity") != "" {
		t.Fatalf("Run gives %v and leaves the lease to %q", err, lease("holderIdentity"))
	}
}
