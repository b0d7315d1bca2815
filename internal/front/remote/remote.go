// Package remote gives the API's client the methods of a [reconcile.Reconciler], so that a command works the
// same way with either. The methods ignore the files that they are given, because the server uses its own.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/wire"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// pageSize is the largest page that a server returns.
const pageSize = 1000

// Server stands in for a reconciler.
type Server struct {
	Client *api.Client
	// Address is used only in error messages.
	Address string
	// Selector is the text of the -l flag. It is sent in place of a scope's Labels, which is a function.
	Selector string
}

func (s Server) selector(scope reconcile.Scope) string {
	if scope.Labels == nil {
		return ""
	}
	return s.Selector
}

// Status is [reconcile.Reconciler.Status].
func (s Server) Status(ctx context.Context, _ schema.Desired, req reconcile.StatusRequest) (*reconcile.Report, error) {
	list := &pb.ListSandboxesRequest{
		Names: req.Names, Selector: s.selector(req.Scope), Targets: req.Targets, Held: req.Held, Check: req.Check,
		Namespace: req.Namespace, OpenHolds: req.OpenHolds, All: req.All, Pid: int32(req.PID), PageSize: pageSize,
	}
	for all := new(pb.Report); ; {
		page, err := s.Client.ListSandboxes(ctx, list)
		all.Sandboxes, all.Problems = append(all.Sandboxes, page.GetSandboxes()...), append(all.Problems, page.GetProblems()...)
		all.Searched = page.GetSearched()
		if list.PageToken = page.GetNextPageToken(); list.PageToken == "" {
			return s.conclude(ctx, all, err, "")
		}
	}
}

// History is [reconcile.Reconciler.History].
func (s Server) History(ctx context.Context, _ schema.Desired, scope reconcile.Scope, filter schema.HistoryFilter) ([]schema.Event, *reconcile.Report, error) {
	list := &pb.HistoryRequest{
		Names: scope.Names, Selector: s.selector(scope), Targets: scope.Targets,
		Since: wire.EncodeTime(filter.Since), Until: wire.EncodeTime(filter.Until), HoldId: filter.HoldID, PageSize: pageSize,
	}
	var events []*pb.Event
	for all := new(pb.Report); ; {
		page, err := s.Client.History(ctx, list)
		if events, all.Problems = append(events, page.GetEvents()...), append(all.Problems, page.GetProblems()...); err != nil {
			events = nil
		}
		if list.PageToken = page.GetNextPageToken(); list.PageToken == "" {
			report, err := s.conclude(ctx, all, err, "")
			return wire.Each(events, wire.DecodeEvent), report, err
		}
	}
}

// Hold is [reconcile.Reconciler.Hold].
func (s Server) Hold(ctx context.Context, _ schema.Desired, req reconcile.HoldRequest) (*reconcile.Report, error) {
	hold := &pb.HoldRequest{
		Names: req.Names, Selector: s.selector(req.Scope), Targets: req.Targets, Namespace: req.Namespace, Match: wire.EncodeMatch(req.Match),
		Reason: req.Reason, HoldId: req.ID, Freeze: req.Freeze, DryRun: req.DryRun, All: req.All, Pid: int32(req.PID), NoEvidence: req.NoEvidence,
	}
	if hold.Match != nil && req.Namespace != "" && req.Namespace != schema.AllNamespaces {
		hold.Match.Namespace, hold.Namespace = req.Namespace, "" // Older servers read the namespace only from the match.
	}
	if req.Grace != nil {
		hold.Grace = durationpb.New(*req.Grace)
	}
	report, err := s.Client.Hold(ctx, hold)
	return s.conclude(ctx, report, err, inDoubt)
}

// Release is [reconcile.Reconciler.Release].
func (s Server) Release(ctx context.Context, _ schema.Desired, req reconcile.ReleaseRequest) (*reconcile.Report, error) {
	report, err := s.Client.Release(ctx, &pb.ReleaseRequest{
		Names: req.Names, Selector: s.selector(req.Scope), Targets: req.Targets, HoldId: req.ID, All: req.All, Namespace: req.Namespace,
		Reason: req.Reason,
	})
	return s.conclude(ctx, report, err, inDoubt)
}

// CloseHold is [reconcile.Reconciler.CloseHold].
func (s Server) CloseHold(ctx context.Context, _ schema.Desired, req reconcile.CloseRequest) (*reconcile.Report, error) {
	report, err := s.Client.Close(ctx, &pb.CloseRequest{
		Names: req.Names, Selector: s.selector(req.Scope), Targets: req.Targets, HoldId: req.ID, All: req.All, Namespace: req.Namespace,
	})
	return s.conclude(ctx, report, err, inDoubt)
}

// Suspend is [reconcile.Reconciler.Suspend].
func (s Server) Suspend(ctx context.Context, _ schema.Desired, scope reconcile.Scope) (*reconcile.Report, error) {
	report, err := s.Client.Suspend(ctx, &pb.SuspendRequest{Names: scope.Names, Selector: s.selector(scope), Namespace: scope.Namespace})
	return s.conclude(ctx, report, err, inDoubt)
}

// Resume is [reconcile.Reconciler.Resume]. The token decides whether it closes a hold.
func (s Server) Resume(ctx context.Context, _ schema.Desired, req reconcile.ResumeRequest) (*reconcile.Report, error) {
	report, err := s.Client.Resume(ctx, &pb.ResumeRequest{
		Names: req.Names, Selector: s.selector(req.Scope), Namespace: req.Namespace, HoldId: req.HoldID, Targets: req.Targets,
	})
	return s.conclude(ctx, report, err, inDoubt)
}

// Lease is [reconcile.Reconciler.Lease].
func (s Server) Lease(ctx context.Context, _ schema.Desired, req reconcile.LeaseRequest) (*reconcile.Report, error) {
	lease := &pb.LeaseRequest{
		Names: req.Names, Selector: s.selector(req.Scope), Namespace: req.Namespace, Until: wire.EncodeTime(req.Until), Reason: req.Reason, End: req.End,
	}
	if req.For != nil {
		lease.Duration = durationpb.New(*req.For)
	}
	report, err := s.Client.Lease(ctx, lease)
	return s.conclude(ctx, report, err, "")
}

// Delete is [reconcile.Reconciler.Delete].
func (s Server) Delete(ctx context.Context, _ schema.Desired, req reconcile.DeleteRequest) (*reconcile.Report, error) {
	report, err := s.Client.Delete(ctx, &pb.DeleteRequest{Name: req.Name, NativeId: req.NativeID})
	return s.conclude(ctx, report, err, inDoubt)
}

// Evidence is [reconcile.Reconciler.Evidence].
func (s Server) Evidence(ctx context.Context, _ schema.Desired, req reconcile.EvidenceRequest, archive io.Writer) (*reconcile.Report, error) {
	report, err := s.Client.Evidence(ctx, &pb.EvidenceRequest{Name: req.Name, Namespace: req.Namespace}, archive)
	if _, fromCall := errors.AsType[*connect.Error](err); err != nil && !fromCall {
		err = fmt.Errorf("the bundle was not written: %w", err)
		return reconcile.Failed(err), err
	}
	return s.conclude(ctx, report, err, "")
}

// Prune always fails: no token may erase the record of what tokens did.
func (Server) Prune(context.Context, time.Time) (int64, error) {
	return 0, errors.New("a server's history cannot be pruned through the API; run this on the server's machine, without --server or SANDHOLD_SERVER")
}

const inDoubt = "; if the request arrived, the server still carries it out, so check with sandhold status or run this command again"

// conclude returns the report from a reply, or from the reply's error. If no reply came, it returns an error
// that ends with advice.
func (s Server) conclude(ctx context.Context, reply *pb.Report, err error, advice string) (*reconcile.Report, error) {
	switch whole, problem := api.ReportOf(err), api.ProblemOf(err); {
	case err == nil:
	case whole != nil:
		reply = whole
	case problem != nil:
		reply = &pb.Report{Problems: []*pb.Problem{problem}}
	default:
		report := reconcile.Failed(s.explain(ctx, err, advice))
		return report, report.Err()
	}
	report := wire.DecodeReport(reply)
	return report, report.Err()
}

func (s Server) explain(ctx context.Context, err error, advice string) error {
	code, cause := reconcile.CodeUnreachable, errors.Unwrap(err)
	switch {
	case ctx.Err() != nil:
		code, cause = reconcile.CodeFailed, context.Cause(ctx)
	case connect.CodeOf(err) != connect.CodeUnavailable:
		code, cause = reconcile.CodeFailed, err
	}
	if connect.CodeOf(err) == connect.CodeUnimplemented {
		advice = "; the server may be too old for this command"
	} else if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		advice = "; is sandhold watch --listen running there?"
	}
	return &reconcile.Problem{Severity: reconcile.Failure, Code: code, Message: fmt.Sprintf("no answer from the server at %s: %v%s", s.Address, cause, advice)}
}
