package server

import (
	"context"
	"errors"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandhold/sandhold/api"
	"github.com/sandhold/sandhold/api/internal/sandhold/v1/sandholdv1connect"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// newSleepingFixture declares that many suspended sandboxes, with an idleAfter of a minute.
func newSleepingFixture(t *testing.T, sandboxes int) *fixture {
	f := newFixture(t, sandboxes)
	for i := range sandboxes {
		f.desired.Sandboxes[i].IdleAfter = time.Minute
		f.fake.Change(nameOf(i), func(s *drivers.Sandbox) { s.Phase = schema.Suspended })
	}
	return f
}

func (f *fixture) keepLease(req *pb.LeaseRequest) (context.Context, context.CancelFunc, error) {
	client, err := api.New(f.address, api.Options{Token: f.secret})
	rig.Must(f, err)
	return client.KeepLease(f.Context(), req)
}

func TestEveryFieldOfALeaseArrivesOverGRPC(t *testing.T) {
	f := newSleepingFixture(t, 1).start()
	client := sandholdv1connect.NewSandboxServiceClient(f.http2("Bearer "+f.secret), "http://"+f.address, connect.WithGRPC())
	names, until := []string{"s0000"}, time.Now().Add(time.Hour).Truncate(time.Second)

	report, err := client.Lease(t.Context(), &pb.LeaseRequest{Names: names, Until: timestamppb.New(until), Reason: "a task"})
	rig.Must(t, err)
	if s := report.Sandboxes[0]; s.Phase != pb.Phase_PHASE_RUNNING || s.IdleAfterSeconds != 60 ||
		s.Lease.GetReason() != "a task" || s.Lease.Until.AsTime().Before(until) || s.SuspendTime.AsTime().Before(until) {
		t.Errorf("got %v", s)
	}
	wantError(t, errorFrom(client.Suspend(t.Context(), &pb.SuspendRequest{Names: names})), connect.CodeFailedPrecondition, "LEASED")
	wantError(t, errorFrom(client.Lease(t.Context(), &pb.LeaseRequest{Names: names, Duration: durationpb.New(0)})), connect.CodeInvalidArgument, "INVALID_ARGUMENT")

	rig.Must(t, errorFrom(client.Lease(t.Context(), &pb.LeaseRequest{Names: names, End: true})))
	if s := f.get("s0000"); s.Lease != nil || s.Phase != pb.Phase_PHASE_RUNNING {
		t.Errorf("after its end: %v", s)
	}
}

func TestKeepLeaseRenewsUntilAHoldRefuses(t *testing.T) {
	f := newSleepingFixture(t, 1)
	f.desired.Sandboxes[0].IdleAfter = 2 * time.Second
	req := &pb.LeaseRequest{Names: []string{"s0000"}}
	leased, stop, err := f.start().keepLease(req)
	rig.Must(t, err)
	defer stop()
	first := f.get("s0000").Lease.GetUntil().AsTime()
	rig.Eventually(t, func() error {
		if !f.get("s0000").Lease.GetUntil().AsTime().After(first) {
			return errors.New("the lease was never renewed")
		}
		return nil
	})

	f.hold("H1", "s0000")
	<-leased.Done()
	if cause := context.Cause(leased); !errors.Is(cause, api.ErrLeaseLost) || api.ProblemOf(cause).GetHoldId() != "H1" {
		t.Errorf("the cause is %v", cause)
	}
	if _, _, err := f.keepLease(req); api.ProblemOf(err).GetHoldId() != "H1" {
		t.Errorf("a new lease gave %v", err)
	}
}

func TestKeepLeaseTellsAStopFromALoss(t *testing.T) {
	f := newSleepingFixture(t, 1).start()
	req := &pb.LeaseRequest{Names: []string{"s0000"}, Duration: durationpb.New(time.Hour)}
	stopped, stop, err := f.keepLease(req)
	rig.Must(t, err)
	if stop(); errors.Is(context.Cause(stopped), api.ErrLeaseLost) || stopped.Err() == nil || f.get("s0000").Lease == nil {
		t.Errorf("after stop the cause is %v, and the lease %v", context.Cause(stopped), f.get("s0000").Lease)
	}

	req.Duration = durationpb.New(time.Second)
	lost, stop, err := f.keepLease(req)
	rig.Must(t, err)
	defer stop()
	f.stop()
	<-lost.Done()
	wantMention(t, context.Cause(lost), "the lease is lost: it ran out")

	_, _, err = f.keepLease(&pb.LeaseRequest{Names: req.Names, End: true})
	wantMention(t, err, "neither Until nor End")
}
