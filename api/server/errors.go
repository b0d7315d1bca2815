package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/wire"
	"github.com/sandhold/sandhold/reconcile"
)

// The codes that only a server gives.
const (
	codeUnauthenticated reconcile.Code = "UNAUTHENTICATED"
	codeMissingScope    reconcile.Code = "MISSING_SCOPE"
	codePageExpired     reconcile.Code = "PAGE_EXPIRED"
	codeBusy            reconcile.Code = "BUSY"
	codeUnavailable     reconcile.Code = "UNAVAILABLE"
)

// gRPC sends an error in trailers, and many clients accept at most 8 KiB of trailers.
const (
	maxTrailerReport = 3 << 10
	maxMessageRunes  = 700
)

func statusOf(p reconcile.Problem) connect.Code {
	switch p.Code {
	case codeUnauthenticated:
		return connect.CodeUnauthenticated
	case codeMissingScope, reconcile.CodeForbidden:
		return connect.CodePermissionDenied
	case codeBusy:
		return connect.CodeResourceExhausted
	case reconcile.CodeInvalid:
		return connect.CodeInvalidArgument
	case reconcile.CodeNotFound:
		return connect.CodeNotFound
	case reconcile.CodeStale, codePageExpired:
		return connect.CodeAborted
	case reconcile.CodeUnreachable, reconcile.CodeStopNotConfirmed, codeUnavailable:
		return connect.CodeUnavailable
	default:
		if p.Severity == reconcile.Refusal || p.Code == reconcile.CodeInvalidFiles {
			return connect.CodeFailedPrecondition
		}
		return connect.CodeInternal
	}
}

// failure returns the error for a request that was rejected before it had a report.
func failure(code reconcile.Code, format string, args ...any) *connect.Error {
	p := reconcile.Problem{Severity: reconcile.Failure, Code: code, Message: fmt.Sprintf(format, args...)}
	if code == codeMissingScope {
		p.Severity = reconcile.Refusal
	}
	return errorOf(p)
}

func errorOf(p reconcile.Problem) *connect.Error {
	p.Message = fmt.Sprintf("%.*s", maxMessageRunes, p.Message)
	err := connect.NewError(statusOf(p), errors.New(text.Escape(p.Error())))
	// Repeat the code and the hold's ID in headers. The details are protobuf in base64, which a client with
	// only HTTP and JSON cannot read.
	if err.Meta().Set("Sandhold-Code", string(p.Code)); p.HoldID != "" {
		err.Meta().Set("Sandhold-Hold-Id", p.HoldID)
	}
	attach(err, wire.EncodeProblem(p))
	return err
}

func attach(err *connect.Error, message proto.Message) {
	if detail, unfit := connect.NewErrorDetail(message); unfit == nil {
		err.AddDetail(detail)
	}
}

// fatal reports whether a problem makes a call fail. Other problems are returned in the reply.
type fatal func(*reconcile.Report, reconcile.Problem) bool

// undone is the rule for a change: the call fails if the change failed or was refused.
func undone(_ *reconcile.Report, p reconcile.Problem) bool {
	return p.Severity == reconcile.Failure || p.Severity == reconcile.Refusal
}

// unstopped is the rule for a suspend: the call also fails if a held sandbox was not seen to stop.
func unstopped(r *reconcile.Report, p reconcile.Problem) bool {
	return undone(r, p) || p.Code == reconcile.CodeStopNotConfirmed
}

// unrecorded is the rule for a hold. If the hold is recorded but unconfirmed, the engine's error that kept it
// from being confirmed does not fail the call.
func unrecorded(r *reconcile.Report, p reconcile.Problem) bool {
	ofBackEnd := p.Code == reconcile.CodeUnreachable || p.Code == reconcile.CodeFailed && p.Name != ""
	return undone(r, p) && (!ofBackEnd || !slices.ContainsFunc(r.Problems, func(other reconcile.Problem) bool {
		return other.Severity == reconcile.Unconfirmed && (p.Name == "" || p.Name == other.Name)
	}))
}

// blind is the rule for a read: the call fails only if there is nothing to show. So a target that is down
// does not hide the others.
func blind(r *reconcile.Report, p reconcile.Problem) bool {
	return undone(r, p) && len(r.Sandboxes)+len(r.Changes)+r.Unchanged == 0
}

// judge returns the error for a report, or nil if none of its problems is fatal. A failure takes priority
// over a refusal, as in the command line's exit codes.
func judge(ctx context.Context, report *reconcile.Report, fails fatal) error {
	var decisive *reconcile.Problem
	for i, p := range report.Problems {
		if (decisive == nil || p.Severity == reconcile.Failure && decisive.Severity != reconcile.Failure) && fails(report, p) {
			decisive = &report.Problems[i]
		}
	}
	if decisive == nil {
		return nil
	}
	err, whole := errorOf(*decisive), wire.EncodeReport(report)
	if call, ok := connect.CallInfoForHandlerContext(ctx); ok && call.Peer().Protocol == connect.ProtocolConnect || proto.Size(whole) <= maxTrailerReport {
		attach(err, whole)
	}
	return err
}
