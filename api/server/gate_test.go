package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// knock sends an empty request, and returns the error that comes before any reply.
func (f *fixture) knock(client connect.HTTPClient, method protoreflect.MethodDescriptor, protocol connect.ClientOption) error {
	url := fmt.Sprintf("http://%s/%s/%s", f.address, method.Parent().FullName(), method.Name())
	call := connect.NewClient[emptypb.Empty, emptypb.Empty](client, url, protocol)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	if !method.IsStreamingServer() {
		_, err := call.CallUnary(ctx, connect.NewRequest(&emptypb.Empty{}))
		return err
	}
	stream, err := call.CallServerStream(ctx, connect.NewRequest(&emptypb.Empty{}))
	if err != nil {
		return err
	}
	stream.Receive()
	return stream.Err()
}

func TestEveryMethodTakesItsScopeAndNoOther(t *testing.T) {
	needs := map[protoreflect.Name]tokens.Scope{
		"ListSandboxes": "read", "GetSandbox": "read", "WatchSandboxes": "read", "Plan": "read", "History": "read",
		"Suspend": "operate", "Resume": "operate", "Lease": "lease", "Hold": "hold", "Release": "release", "Delete": "delete",
		"Close": "release", "Evidence": "evidence",
	}
	f := newFixture(t, 1).start()
	type visitor struct {
		authorized
		scopes []tokens.Scope
	}
	visitors := map[string]visitor{
		"no token":       {authorized: f.http2("")},
		"an empty token": {authorized: f.http2("Bearer")},
		"a wrong token":  {authorized: f.http2("Bearer " + f.secret[:len(f.secret)-1])},
		"another scheme": {authorized: f.http2("Basic " + f.secret)},
		"a revoked one":  {authorized: f.http2("Bearer " + f.token("former", tokens.Scopes()...))},
	}
	rig.Must(t, f.tokens.Revoke("former"))
	for _, scope := range tokens.Scopes() {
		others := slices.DeleteFunc(tokens.Scopes(), func(s tokens.Scope) bool { return s == scope })
		for name, scopes := range map[string][]tokens.Scope{"only-" + string(scope): {scope}, "all-but-" + string(scope): others} {
			visitors[name] = visitor{f.http2("Bearer " + f.token(name, scopes...)), scopes}
		}
	}
	protocols := map[string]connect.ClientOption{"gRPC": connect.WithGRPC(), "gRPC-Web": connect.WithGRPCWeb(), "JSON": connect.WithProtoJSON()}

	methods := pb.File_sandhold_v1_service_proto.Services().ByName("SandboxService").Methods()
	for i := range methods.Len() {
		method := methods.Get(i)
		scope, decided := needs[method.Name()]
		if !decided {
			t.Fatalf("decide which scope %s needs", method.Name())
		}
		for name, v := range visitors {
			for protocol, option := range protocols {
				err := f.knock(v, method, option)
				got, want := fmt.Sprint(connect.CodeOf(err), " ", api.ProblemOf(err).GetCode()), "let in"
				if err == nil || got == "invalid_argument INVALID_ARGUMENT" {
					got = "let in"
				}
				if len(v.scopes) == 0 {
					want = "unauthenticated UNAUTHENTICATED"
				} else if !slices.Contains(v.scopes, scope) {
					want = "permission_denied MISSING_SCOPE"
				}
				if got != want {
					t.Errorf("%s over %s with %s: %s (%v), want %s", method.Name(), protocol, name, got, err, want)
				}
			}
		}
	}
	if log := f.logged(); strings.Contains(log, "sandhold_") || !strings.Contains(log, "actor=only-read") {
		t.Errorf("the log should have names and no secrets:\n%s", log)
	}
}

func TestHealthIsOpenAndReflectionTakesAnyToken(t *testing.T) {
	f := newFixture(t, 0).start()
	health := grpchealth.NewClient(f.http2(""), "http://"+f.address, connect.WithGRPC())
	if got, err := health.Check(t.Context(), &grpchealth.CheckRequest{Service: pb.SandboxServiceName}); err != nil || got.Status != grpchealth.StatusServing {
		t.Errorf("health: %v, %v", got, err)
	}
	if event := <-health.Watch(t.Context(), &grpchealth.CheckRequest{}); connect.CodeOf(event.Err) != connect.CodeUnimplemented {
		t.Errorf("a stream with no token: %+v", event)
	}

	list := func(authorization string) ([]protoreflect.FullName, error) {
		stream := grpcreflect.NewClient(f.http2(authorization), "http://"+f.address, connect.WithGRPC()).NewStream(t.Context())
		defer stream.Close()
		return stream.ListServices()
	}
	if _, err := list(""); connect.CodeOf(err) != connect.CodeUnauthenticated {
		t.Errorf("reflection with no token: %v", err)
	}
	services, err := list("Bearer " + f.token("alerts", tokens.Hold))
	rig.Must(t, err)
	if diff := cmp.Diff([]protoreflect.FullName{pb.SandboxServiceName, grpchealth.HealthV1ServiceName}, services); diff != "" {
		t.Errorf("a new service needs its place in these tests:\n%s", diff)
	}
}

func TestClosingAHoldByResumeTakesRelease(t *testing.T) {
	f := newFixture(t, 1).start()
	operator := f.as(api.Options{Token: f.token("operator", tokens.Operate)})
	resume := &pb.ResumeRequest{Names: []string{"s0000"}}
	f.hold("A", "s0000")
	_, err := operator.Resume(t.Context(), resume)
	wantError(t, err, connect.CodeFailedPrecondition, "HELD")

	f.release("A", "s0000")
	_, err = operator.Resume(t.Context(), resume)
	wantError(t, err, connect.CodePermissionDenied, "MISSING_SCOPE")
	if got := f.get("s0000"); api.ProblemOf(err).HoldId != "A" || got.Phase != pb.Phase_PHASE_SUSPENDED || got.Holds[0].State != pb.HoldState_HOLD_STATE_RELEASED {
		t.Fatalf("after %v: %v", err, got)
	}

	_, err = f.as(api.Options{Token: f.token("chief", tokens.Operate, tokens.Release)}).Resume(t.Context(), resume)
	rig.Must(t, err)
	_, err = operator.Suspend(t.Context(), &pb.SuspendRequest{Names: resume.Names})
	rig.Must(t, err)
	if _, err = operator.Resume(t.Context(), resume); err != nil || f.fake.Get("s0000").Phase != schema.Running {
		t.Errorf("a Closed hold should not stand in the way: %v", err)
	}
}

func TestTheTokensNameIsTheActor(t *testing.T) {
	f := newFixture(t, 3)
	f.config.Address = "unix://" + f.dir + "/api.sock"
	f.start()
	ctx, call := connect.NewClientContext(t.Context())
	call.RequestHeader().Set("Sandhold-Actor", "not-this")
	_, byToken := f.as(api.Options{Token: f.token("alerts", tokens.Hold)}).Hold(ctx, holding("A", "s0000"))
	_, byOwner := f.as(api.Options{Actor: "zoë"}).Hold(t.Context(), holding("A", "s0001"))
	_, unnamed := f.as(api.Options{}).Hold(t.Context(), holding("A", "s0002"))
	rig.Must(t, errors.Join(byToken, byOwner, unnamed))

	var actors []string
	for _, e := range f.history() {
		actors = append(actors, e.Actor)
	}
	if diff := cmp.Diff([]string{"alerts", "alerts", "zoë", "zoë", "watcher", "watcher"}, actors); diff != "" {
		t.Error(diff)
	}
}

func TestASocketChecksATokenThatItDoesNotRequire(t *testing.T) {
	f := newFixture(t, 1)
	f.config.Address = "unix://" + f.dir + "/api.sock"
	f.start()
	_, err := f.as(api.Options{Token: "wrong"}).Hold(t.Context(), holding("A", "s0000"))
	wantError(t, err, connect.CodeUnauthenticated, "UNAUTHENTICATED")
	_, err = f.as(api.Options{Token: f.token("reader", tokens.Read)}).Hold(t.Context(), holding("A", "s0000"))
	wantError(t, err, connect.CodePermissionDenied, "MISSING_SCOPE")

	f.stop()
	f.config.RequireToken = true
	_, err = f.start().as(api.Options{}).Hold(t.Context(), holding("A", "s0000"))
	wantError(t, err, connect.CodeUnauthenticated, "UNAUTHENTICATED")
}

func TestLosingTheTokensLetsNobodyIn(t *testing.T) {
	f := newFixture(t, 1).start()
	rig.Must(t, os.WriteFile(string(f.tokens), []byte("{"), 0o600))
	_, err := f.client.Plan(t.Context(), &pb.PlanRequest{})
	wantError(t, err, connect.CodeUnavailable, "UNAVAILABLE")
	if !strings.Contains(f.logged(), io.ErrUnexpectedEOF.Error()) {
		t.Error("the log lacks the cause")
	}
	rig.Must(t, os.Remove(string(f.tokens)))
	for _, client := range []pb.SandboxServiceClient{f.client, f.as(api.Options{})} {
		_, err = client.Plan(t.Context(), &pb.PlanRequest{})
		wantError(t, err, connect.CodeUnauthenticated, "UNAUTHENTICATED")
	}
}
