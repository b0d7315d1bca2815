package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
)

type stream = connect.ServerStreamForClient[pb.WatchSandboxesResponse]

func (f *fixture) follow(ctx context.Context, client pb.SandboxServiceClient, names ...string) *stream {
	f.Helper()
	s, err := client.WatchSandboxes(ctx, &pb.WatchSandboxesRequest{Names: names})
	rig.Must(f, err)
	return s
}

// await reads until a sandbox satisfies done.
func (f *fixture) await(s *stream, done func(*pb.Sandbox) bool) {
	f.Helper()
	for s.Receive() {
		if slices.ContainsFunc(s.Msg().Sandboxes, done) {
			return
		}
	}
	f.Fatal("the stream ended: ", s.Err())
}

func drain(s *stream) error {
	for s.Receive() {
		continue
	}
	return s.Err()
}

func TestTheStreamFollowsTheWatcher(t *testing.T) {
	f := newFixture(t, 2).start()
	f.watch()
	for i, client := range []pb.SandboxServiceClient{f.client, f.grpc()} {
		s := f.follow(t.Context(), client, "docker/"+nameOf(i))
		f.await(s, func(s *pb.Sandbox) bool { return s.Phase == pb.Phase_PHASE_RUNNING })
		f.hold("A", nameOf(i))
		f.await(s, func(s *pb.Sandbox) bool {
			if s.Name != nameOf(i) {
				t.Errorf("%s was not asked for", s.Name)
			}
			return s.Held && s.StopConfirmed
		})
	}
}

func TestAReaderHoldsExactlyTheViewAfterEachCatchUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var r reader
		has := map[string]string{}
		for turn := range rapid.IntRange(1, 5).Draw(t, "views") {
			var view []reconcile.Status
			want, odd := map[string]string{}, rapid.IntRange(0, 3*batchSize).Draw(t, "odd")
			for i, end := rapid.IntRange(0, 2*batchSize).Draw(t, "from"), rapid.IntRange(0, 3*batchSize).Draw(t, "to"); i < end; i++ {
				want[nameOf(i)] = fmt.Sprint(i < odd)
				view = append(view, reconcile.Status{Name: nameOf(i), Detail: want[nameOf(i)]})
			}
			messages := r.catchUp(view)
			if (len(messages) == 0) != (turn > 0 && cmp.Equal(want, has)) {
				t.Fatalf("%d messages", len(messages))
			}
			for i, m := range messages {
				if len(m.Sandboxes)+len(m.Removed) > batchSize || m.Current != (i == len(messages)-1) {
					t.Fatalf("message %d of %d: %v", i, len(messages), m)
				}
				for _, s := range m.Sandboxes {
					if has[s.Name] == s.Detail {
						t.Fatalf("%s was sent unchanged", s.Name)
					}
					has[s.Name] = s.Detail
				}
				for _, name := range m.Removed {
					delete(has, name)
				}
			}
			if diff := cmp.Diff(want, has); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestAStreamEndsWithItsTokenOrItsServer(t *testing.T) {
	f := newFixture(t, 0).start()
	revoked, kept := f.follow(t.Context(), f.as(api.Options{Token: f.token("portal", tokens.Read)})), f.follow(t.Context(), f.client)
	if !revoked.Receive() || !kept.Receive() {
		t.Fatal(revoked.Err(), kept.Err())
	}
	rig.Must(t, f.tokens.Revoke("portal"))
	wantError(t, drain(revoked), connect.CodeUnauthenticated, "UNAUTHENTICATED")
	f.stop()
	wantError(t, drain(kept), connect.CodeUnavailable, "UNAVAILABLE")
}

func TestStreamsAreBoundedAndCrowdOutNoHold(t *testing.T) {
	f := newFixture(t, 1).start()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for range maxCalls {
		if s := f.follow(ctx, f.client); !s.Receive() {
			t.Fatal(s.Err())
		}
	}
	wantError(t, drain(f.follow(ctx, f.client)), connect.CodeResourceExhausted, "BUSY")
	f.hold("A", "s0000")
	leave()
	rig.Eventually(t, func() error {
		s := f.follow(t.Context(), f.client)
		s.Receive()
		return s.Err()
	})
}

// flood shows the monitor a view that no buffer between server and reader can take.
func (f *fixture) flood(detail string) {
	view := make([]reconcile.Status, 20*batchSize)
	padding := []string{strings.Repeat("x", 16<<10)}
	for i := range view {
		view[i] = reconcile.Status{Name: nameOf(i), Detail: detail, Storage: padding}
	}
	f.monitor.Surveyed("docker", &reconcile.Report{Sandboxes: view})
}

func (f *fixture) uncompressed() pb.SandboxServiceClient {
	return pb.NewSandboxServiceClient(f.http2("Bearer "+f.secret), "http://"+f.address, connect.WithAcceptCompression("gzip", nil, nil))
}

func TestASlowReaderHoldsUpNobodyAndSkipsToTheLatest(t *testing.T) {
	f := newFixture(t, 1).start(func(s *Server) { s.patience = time.Hour })
	f.flood("first")
	slow, quick := f.follow(t.Context(), f.uncompressed()), f.follow(t.Context(), f.client, "s0000")
	f.await(slow, func(*pb.Sandbox) bool { return true })
	for _, detail := range []string{"skipped", "last"} {
		f.flood(detail)
		f.await(quick, func(s *pb.Sandbox) bool { return s.Detail == detail })
	}
	f.hold("A", "s0000")
	f.await(slow, func(s *pb.Sandbox) bool {
		if s.Detail == "skipped" {
			t.Fatal("a view was queued for the slow reader")
		}
		return s.Detail == "last"
	})
}
