package server

import (
	"context"
	"slices"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/wire"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// These methods read the files with the server's context, because other requests may be waiting for the same
// read.

func (s *service) ListSandboxes(ctx context.Context, req *pb.ListSandboxesRequest) (*pb.ListSandboxesResponse, error) {
	page, err := turnPage(ctx, s.listings, req, func() (all listing[reconcile.Status], err error) {
		scope, err := scopeOf(req.Names, req.Selector, req.Namespace, req.Targets)
		if err != nil {
			return all, err
		}
		scope.PID = int(req.Pid)
		report, _ := s.as(ctx).Status(ctx, s.Files(s.life), reconcile.StatusRequest{Scope: scope, Held: req.Held, OpenHolds: req.OpenHolds, All: req.All, Check: req.Check})
		return listing[reconcile.Status]{inMemory(report.Sandboxes), report.Problems, report.Searched}, judge(ctx, report, blind)
	})
	if err != nil {
		return nil, err
	}
	return &pb.ListSandboxesResponse{
		Sandboxes: wire.Each(page.items, wire.EncodeSandbox), Problems: wire.Each(page.problems, wire.EncodeProblem), NextPageToken: page.next,
		Searched: wire.Each(page.searched, wire.EncodeSearch),
	}, nil
}

func (s *service) GetSandbox(ctx context.Context, req *pb.GetSandboxRequest) (*pb.GetSandboxResponse, error) {
	scope, err := scopeOf([]string{req.Name}, "", "", nil)
	if err != nil {
		return nil, err
	}
	desired := s.Files(s.life)
	report, _ := s.as(ctx).Status(ctx, desired, reconcile.StatusRequest{Scope: scope})
	absent := func(r *reconcile.Report, p reconcile.Problem) bool {
		return blind(r, p) || p.Code == reconcile.CodeNotFound
	}
	if err := judge(ctx, report, absent); err != nil {
		return nil, err
	}
	// Check this after the survey. To a caller whose bounds include none of its members, a group must seem
	// not to exist.
	if slices.ContainsFunc(desired.Sandboxes, func(s schema.Sandbox) bool { return s.Key == req.Name && s.Match != nil }) {
		return nil, failure(reconcile.CodeInvalid, "%s is a group; list its members with ListSandboxes", req.Name)
	}
	if len(report.Sandboxes) == 0 {
		return nil, failure(reconcile.CodeNotFound, "%s does not exist", req.Name)
	}
	return &pb.GetSandboxResponse{Sandbox: wire.EncodeSandbox(report.Sandboxes[0]), Problems: wire.Each(report.Problems, wire.EncodeProblem)}, nil
}

func (s *service) Plan(ctx context.Context, req *pb.PlanRequest) (*pb.Report, error) {
	scope, err := scopeOf(nil, req.Selector, req.Namespace, nil)
	if err != nil {
		return nil, err
	}
	plan, _ := s.as(ctx).Plan(ctx, s.Files(s.life), reconcile.Options{Labels: scope.Labels, Namespace: scope.Namespace, At: wire.DecodeTime(req.At), HoldsDir: s.HoldsDir})
	if err := judge(ctx, &plan.Report, blind); err != nil {
		return nil, err
	}
	return wire.EncodeReport(&plan.Report), nil
}

func (s *service) History(ctx context.Context, req *pb.HistoryRequest) (*pb.HistoryResponse, error) {
	page, err := turnPage(ctx, s.listings, req, func() (all listing[schema.Event], err error) {
		scope, err := scopeOf(req.Names, req.Selector, "", req.Targets)
		if err != nil {
			return all, err
		}
		filter := schema.HistoryFilter{Since: wire.DecodeTime(req.Since), Until: wire.DecodeTime(req.Until), HoldID: req.HoldId}
		timeline, report := s.as(ctx).Timeline(ctx, s.Files(s.life), scope, filter)
		items := func(ctx context.Context, from string, size int) ([]schema.Event, string, error) {
			events, next, err := s.readPage(ctx, timeline, from, size)
			if err == nil && from == "" && len(events) == 0 {
				err = judge(ctx, report, blind)
			}
			return events, next, err
		}
		return listing[schema.Event]{items: items, problems: report.Problems}, nil
	})
	if err != nil {
		return nil, err
	}
	return &pb.HistoryResponse{
		Events: wire.Each(page.items, wire.EncodeEvent), Problems: wire.Each(page.problems, wire.EncodeProblem), NextPageToken: page.next,
	}, nil
}

// readPage reads one page of the history. It limits how many pages are read at once, so that half of the
// processors stay free for holds.
func (s *service) readPage(ctx context.Context, timeline *reconcile.Timeline, from string, size int) ([]schema.Event, string, error) {
	if err := s.pageReaders.Acquire(ctx, 1); err != nil {
		return nil, "", err
	}
	defer s.pageReaders.Release(1)
	events, next, err := timeline.Page(ctx, from, size)
	return events, next, judge(ctx, reconcile.Failed(err), blind)
}
