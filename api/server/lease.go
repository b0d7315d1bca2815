package server

import (
	"context"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/wire"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// The two ways to take a lease, as the log names them.
const (
	methodLease = "Lease"
	methodWake  = "wake"
)

// leasing is the service together with the one lessor that all requests for a lease share.
type leasing struct {
	*service
	lessor *reconcile.Lessor
}

func withLeases(s *service) leasing {
	return leasing{s, s.Reconciler.NewLessor(s.life, reconcile.LessorConfig{Load: s.Files, Reload: s.Reload})}
}

func (s leasing) Lease(ctx context.Context, req *pb.LeaseRequest) (*pb.Report, error) {
	scope, err := scopeOf(req.Names, req.Selector, req.Namespace, nil)
	if err != nil {
		return nil, err
	}
	lease := reconcile.LeaseRequest{Scope: scope, Until: wire.DecodeTime(req.Until), Reason: req.Reason, End: req.End}
	if req.Duration != nil {
		lease.For = new(req.Duration.AsDuration())
	}
	report, err := s.lease(ctx, methodLease, lease)
	if err != nil {
		return nil, err
	}
	return wire.EncodeReport(report), nil
}

// lease takes a lease. It logs wakes and failures, but not renewals. If ctx ends, lease stops waiting, but
// the sandbox still starts.
func (s leasing) lease(ctx context.Context, method string, req reconcile.LeaseRequest) (*reconcile.Report, error) {
	report, _ := s.lessor.Lease(ctx, s.as(ctx), req)
	if err := judge(ctx, report, undone); err != nil {
		s.Log.Warn("request", "method", method, "actor", callerOf(ctx).Name, "error", err)
		return nil, err
	}
	for _, change := range report.Changes {
		if change.Action == schema.ActionResume {
			s.Log.Info("woke", "method", method, "actor", callerOf(ctx).Name, "sandbox", change.Name)
		}
	}
	return report, nil
}
