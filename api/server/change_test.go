package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func errorFrom[Reply any](_ Reply, err error) error { return err }

func TestErrorsHaveStableCodes(t *testing.T) {
	f := newFixture(t, 2)
	f.desired.Sandboxes[1].Mode = schema.ModeRunning
	f.desired.Sandboxes = append(f.desired.Sandboxes, schema.Sandbox{Key: "some", Address: schema.Address{Target: "docker"}, Match: &schema.Match{Image: "none"}})
	f.start().hold("OLD", "s0000")
	f.release("OLD", "s0000")
	f.hold("A", "s0000")

	ctx, held, free := t.Context(), []string{"s0000"}, []string{"s0001"}
	for _, c := range []pb.SandboxServiceClient{f.client, f.grpc()} {
		for want, errs := range map[string][]error{
			"failed_precondition HELD A":            {errorFrom(c.Resume(ctx, &pb.ResumeRequest{Names: held}))},
			"failed_precondition UNKNOWN_HOLD B":    {errorFrom(c.Release(ctx, &pb.ReleaseRequest{Names: held, HoldId: "B"}))},
			"failed_precondition SPENT_HOLD_ID OLD": {errorFrom(c.Hold(ctx, holding("OLD", held...)))},
			"failed_precondition AGAINST_FILES ":    {errorFrom(c.Suspend(ctx, &pb.SuspendRequest{Names: free}))},
			"aborted STALE_PLAN ":                   {errorFrom(c.Delete(ctx, &pb.DeleteRequest{Name: free[0], NativeId: "another"}))},
			"not_found NOT_FOUND ": {
				errorFrom(c.Hold(ctx, holding("A", "docker/typo"))),
				errorFrom(c.Resume(ctx, &pb.ResumeRequest{Names: []string{"s0000", "typo"}})),
				errorFrom(c.GetSandbox(ctx, &pb.GetSandboxRequest{Name: "typo"})),
				errorFrom(c.GetSandbox(ctx, &pb.GetSandboxRequest{Name: "docker/typo"})),
				errorFrom(c.ListSandboxes(ctx, &pb.ListSandboxesRequest{Targets: []string{"typo"}})),
				errorFrom(c.History(ctx, &pb.HistoryRequest{Names: []string{"typo"}})),
			},
			"invalid_argument INVALID_ARGUMENT ": {
				errorFrom(c.Hold(ctx, &pb.HoldRequest{Names: free})),
				errorFrom(c.Hold(ctx, holding("no spaces", free...))),
				errorFrom(c.Hold(ctx, holding("A", slices.Repeat(free, maxNames+1)...))),
				errorFrom(c.Hold(ctx, &pb.HoldRequest{Names: free, Reason: "r", Grace: durationpb.New(-time.Second)})),
				errorFrom(c.Hold(ctx, &pb.HoldRequest{Names: free, Reason: "r", Grace: durationpb.New(0), Freeze: true})),
				errorFrom(c.Hold(ctx, &pb.HoldRequest{Reason: "r", Match: &pb.Match{Image: "agent"}})),
				errorFrom(c.Suspend(ctx, &pb.SuspendRequest{Selector: " "})),
				errorFrom(c.Suspend(ctx, &pb.SuspendRequest{Selector: "a in ("})),
				errorFrom(c.Delete(ctx, &pb.DeleteRequest{})),
				errorFrom(c.GetSandbox(ctx, &pb.GetSandboxRequest{Name: "some"})),
				errorFrom(c.ListSandboxes(ctx, &pb.ListSandboxesRequest{PageSize: -1})),
				errorFrom(c.ListSandboxes(ctx, &pb.ListSandboxesRequest{PageToken: "x.-1"})),
			},
		} {
			for i, err := range errs {
				if p := api.ProblemOf(err); fmt.Sprintf("%s %s %s", connect.CodeOf(err), p.GetCode(), p.GetHoldId()) != want {
					t.Errorf("case %d of %q: %v, with %v", i, want, err, p)
				}
			}
		}
	}
	if phase := f.fake.Get("s0001").Phase; phase != schema.Running {
		t.Errorf("a refused request left s0001 %s", phase)
	}
}

func TestAHoldSucceedsOnceItIsRecorded(t *testing.T) {
	for name, failing := range map[string][]string{
		"the stop fails":     {"Suspend"},
		"the marker fails":   {"Mark"},
		"the engine is down": {"Observe", "Inspect", "Markers", "Mark", "Suspend"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.fake.Intercept = func(_ context.Context, call drivertest.Call, next func() error) error {
				if slices.Contains(failing, call.Method) {
					return drivers.NoEffect(errors.New("out of order \xff"))
				}
				return next()
			}
			report := f.start().hold("A", "s0000")
			stopped, marked := !slices.Contains(failing, "Suspend"), !slices.Contains(failing, "Mark")
			if s := report.Sandboxes[0]; !s.Held || s.StopConfirmed != stopped || s.MarkerConfirmed != marked || len(report.Problems) == 0 {
				t.Errorf("got %v", report)
			}
			if !f.get("s0000").Held {
				t.Error("the hold is not on record")
			}
			// Neither a typo nor a suspend may pass for safety.
			if err := errorFrom(f.client.Hold(t.Context(), holding("A", "s0000", "typo"))); slices.Contains(failing, "Inspect") {
				wantError(t, err, connect.CodeUnavailable, "UNREACHABLE") // It may be a sandbox's name.
			} else {
				wantError(t, err, connect.CodeNotFound, "NOT_FOUND")
			}
			if _, err := f.client.Suspend(t.Context(), &pb.SuspendRequest{Names: []string{"s0000"}}); (err == nil) != stopped {
				t.Errorf("suspend: %v", err)
			}
		})
	}
}

func TestAMatchThatSeesNothingIsNoHold(t *testing.T) {
	f := newFixture(t, 1)
	f.fake.Intercept = func(context.Context, drivertest.Call, func() error) error { return errors.New("down") }
	_, err := f.start().client.Hold(t.Context(), &pb.HoldRequest{Reason: "r", Targets: []string{"docker"}, Match: &pb.Match{Image: "agent"}})
	wantError(t, err, connect.CodeUnavailable, "UNREACHABLE")
}

func TestBrokenFilesStopAllButHoldsAndReads(t *testing.T) {
	f := newFixture(t, 1)
	f.desired.Err = &schema.FileError{At: schema.Position{File: "sandboxes.yaml", Line: 3}, Message: "broken"}
	if report := f.start().hold("A", "s0000"); !report.Sandboxes[0].StopConfirmed || !f.get("s0000").Held {
		t.Errorf("got %v", report)
	}
	_, err := f.client.Release(t.Context(), &pb.ReleaseRequest{Names: []string{"s0000"}, HoldId: "A"})
	wantError(t, err, connect.CodeFailedPrecondition, "INVALID_FILES")
	wantMention(t, err, "sandboxes.yaml:3")
}

func TestAnErrorCarriesItsReportWhereThatFits(t *testing.T) {
	f := newFixture(t, 60).start()
	names := []string{"typo"}
	for _, s := range f.desired.Sandboxes {
		names = append(names, s.Key)
	}
	if report := api.ReportOf(errorFrom(f.client.Hold(t.Context(), holding("A", names...)))); len(report.GetSandboxes()) != 60 {
		t.Errorf("over HTTP the report is %v", report)
	}
	if report := api.ReportOf(errorFrom(f.grpc().Hold(t.Context(), holding("A", names[:3]...)))); len(report.GetSandboxes()) != 2 {
		t.Errorf("over gRPC a small report is %v", report)
	}
	for n := 1; n < len(names); n += 4 {
		_, err := f.grpc().Hold(t.Context(), holding("A", names[:n]...))
		wantError(t, err, connect.CodeNotFound, "NOT_FOUND")
		failure, _ := errors.AsType[*connect.Error](err)
		if size := len(fmt.Sprint(failure.Meta())); size > 8<<10 {
			t.Errorf("%d names give trailers of %d bytes", n, size)
		}
	}
}

func TestACallerThatLeavesCutsNoTransitionShort(t *testing.T) {
	names := []string{"s0000"}
	for name, c := range map[string]struct {
		from, to schema.Phase
		method   string
		call     func(context.Context, pb.SandboxServiceClient) error
	}{
		"hold": {schema.Running, schema.Suspended, "Suspend", func(ctx context.Context, c pb.SandboxServiceClient) error {
			return errorFrom(c.Hold(ctx, holding("A", names...)))
		}},
		"suspend": {schema.Running, schema.Suspended, "Suspend", func(ctx context.Context, c pb.SandboxServiceClient) error {
			return errorFrom(c.Suspend(ctx, &pb.SuspendRequest{Names: names}))
		}},
		"resume": {schema.Suspended, schema.Running, "Resume", func(ctx context.Context, c pb.SandboxServiceClient) error {
			return errorFrom(c.Resume(ctx, &pb.ResumeRequest{Names: names}))
		}},
		"delete": {schema.Suspended, schema.Missing, "Delete", func(ctx context.Context, c pb.SandboxServiceClient) error {
			return errorFrom(c.Delete(ctx, &pb.DeleteRequest{Name: names[0]}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.fake.Change(names[0], func(s *drivers.Sandbox) { s.Phase = c.from })
			arrived, proceed := f.stall(c.method)
			client := f.start().grpc()
			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-arrived; cancel() }()
			if err := c.call(ctx, client); connect.CodeOf(err) != connect.CodeCanceled {
				t.Fatal(err)
			}
			// The next call follows the cancellation down one connection, so the server has seen that.
			rig.Must(t, errorFrom(client.Plan(t.Context(), &pb.PlanRequest{})))
			proceed()
			f.awaitLog("msg=request ")
			events := f.history()
			if last := events[len(events)-1]; last.Outcome != pb.Outcome_OUTCOME_DONE || f.fake.Get(names[0]).Phase != c.to {
				t.Errorf("it is %s after %v", f.fake.Get(names[0]).Phase, last)
			}
		})
	}
}

func TestStoppingTheServerLeavesTheIntentOpenAndSaysSo(t *testing.T) {
	f := newFixture(t, 1)
	arrived, _ := f.stall("Suspend")
	f.start()
	go func() { <-arrived; f.stop() }()
	if s := f.hold("A", "s0000").Sandboxes[0]; !s.Held || s.StopConfirmed {
		t.Errorf("got %v", s)
	}
	report, _ := f.config.Reconciler.Status(t.Context(), f.desired, reconcile.StatusRequest{})
	if s := report.Sandboxes[0]; !s.Held || len(s.Intents) != 1 {
		t.Errorf("on record: %+v", s)
	}
}
