package server

import (
	"context"
	"fmt"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/front/wire"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// These methods use the server's context and not the request's, so a caller that disconnects never interrupts
// a transition. They ignore the operation's error because the report contains it.

func (s *service) Suspend(ctx context.Context, req *pb.SuspendRequest) (*pb.Report, error) {
	scope, err := scopeOf(req.Names, req.Selector, req.Namespace, nil)
	if err != nil {
		return nil, err
	}
	report, _ := s.as(ctx).Suspend(s.life, s.Files(s.life), scope)
	return s.reply(ctx, "Suspend", report, unstopped)
}

func (s *service) Resume(ctx context.Context, req *pb.ResumeRequest) (*pb.Report, error) {
	scope, err := scopeOf(req.Names, req.Selector, req.Namespace, req.Targets)
	if err != nil {
		return nil, err
	} else if len(req.Targets) > 0 && req.HoldId == "" {
		return nil, failure(reconcile.CodeInvalid, "a resume takes targets only together with a hold ID")
	}
	who := callerOf(ctx)
	resume := reconcile.ResumeRequest{Scope: scope, HoldID: req.HoldId, KeepReleased: !who.Has(tokens.Release)}
	report, _ := s.as(ctx).Resume(s.life, s.Files(s.life), resume)
	if resume.KeepReleased {
		blameScope(report, who.Name)
	}
	return s.reply(ctx, "Resume", report, undone)
}

// blameScope rewords the refusals that happened only because the token lacks the scope release.
func blameScope(report *reconcile.Report, token string) {
	held := map[string]bool{}
	for _, s := range report.Sandboxes {
		held[s.Name] = s.Held
	}
	for i := range report.Problems {
		if p := &report.Problems[i]; p.Code == reconcile.CodeHeld && !held[p.Name] {
			p.Code, p.Message = codeMissingScope, fmt.Sprintf("%s; the token %s lacks the scope %s, which is needed to close a hold", p.Message, token, tokens.Release)
		}
	}
}

func (s *service) Hold(ctx context.Context, req *pb.HoldRequest) (*pb.Report, error) {
	scope, err := scopeOf(req.Names, req.Selector, req.Namespace, req.Targets)
	if err != nil {
		return nil, err
	}
	scope.PID = int(req.Pid)
	hold := reconcile.HoldRequest{
		Scope: scope, Reason: req.Reason, ID: req.HoldId, Freeze: req.Freeze, DryRun: req.DryRun, All: req.All, NoEvidence: req.NoEvidence,
	}
	if req.Grace != nil {
		if hold.Grace = new(req.Grace.AsDuration()); req.Freeze {
			return nil, failure(reconcile.CodeInvalid, "a freeze stops nothing, so it takes no grace period")
		}
	}
	hold.Match = wire.DecodeMatch(req.Match)
	switch {
	case hold.Match == nil:
	case len(req.Targets) == 0 || req.Selector != "":
		return nil, failure(reconcile.CodeInvalid, "a match needs at least one target, and cannot be combined with a selector")
	case req.Namespace != "" && hold.Match.Namespace != "":
		return nil, failure(reconcile.CodeInvalid, "give the namespace in the request or in its match, not in both")
	}
	report, _ := s.as(ctx).Hold(s.life, s.filesForHold(scope), hold)
	return s.reply(ctx, "Hold", report, unrecorded)
}

func (s *service) filesForHold(scope reconcile.Scope) schema.Desired {
	if s.FilesForHold == nil {
		return s.Files(s.life)
	}
	return s.FilesForHold(s.life, scope)
}

func (s *service) Release(ctx context.Context, req *pb.ReleaseRequest) (*pb.Report, error) {
	scope, err := scopeOf(req.Names, req.Selector, req.Namespace, req.Targets)
	if err != nil {
		return nil, err
	}
	report, _ := s.as(ctx).Release(s.life, s.Files(s.life), reconcile.ReleaseRequest{Scope: scope, ID: req.HoldId, All: req.All, Reason: req.Reason})
	return s.reply(ctx, "Release", report, undone)
}

func (s *service) Close(ctx context.Context, req *pb.CloseRequest) (*pb.Report, error) {
	scope, err := scopeOf(req.Names, req.Selector, req.Namespace, req.Targets)
	if err != nil {
		return nil, err
	}
	report, _ := s.as(ctx).CloseHold(s.life, s.Files(s.life), reconcile.CloseRequest{Scope: scope, ID: req.HoldId, All: req.All})
	return s.reply(ctx, "Close", report, undone)
}

func (s *service) Delete(ctx context.Context, req *pb.DeleteRequest) (*pb.Report, error) {
	if _, err := scopeOf([]string{req.Name}, "", "", nil); err != nil {
		return nil, err
	}
	report, _ := s.as(ctx).Delete(s.life, s.Files(s.life), reconcile.DeleteRequest{Name: req.Name, NativeID: req.NativeId})
	return s.reply(ctx, "Delete", report, undone)
}

// as returns the reconciler that acts in the caller's name, and within the caller's bounds.
func (s *service) as(ctx context.Context) *reconcile.Reconciler {
	who := callerOf(ctx)
	if who.Name == "" {
		return s.Reconciler.Within(who.Bounds())
	}
	return s.Reconciler.As(schema.Origin{Actor: who.Name}).Within(who.Bounds())
}

// reply turns a report into the response. It also logs how the change ended, because the caller may have
// disconnected.
func (s *service) reply(ctx context.Context, method string, report *reconcile.Report, fails fatal) (*pb.Report, error) {
	log := s.Log.With("method", method, "actor", callerOf(ctx).Name)
	render.LogEvidence(log, report.Evidence)
	if err := judge(ctx, report, fails); err != nil {
		log.Warn("request", "error", err)
		return nil, err
	}
	log.Info("request", "changes", len(report.Changes), "problems", len(report.Problems))
	return wire.EncodeReport(report), nil
}
