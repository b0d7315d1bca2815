// Package wire turns reports into the API's messages and back, losing nothing.
package wire

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Each converts every item. The result is never nil, so that JSON shows it as [].
func Each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// EncodeReport is the inverse of [DecodeReport].
func EncodeReport(r *reconcile.Report) *pb.Report {
	return &pb.Report{
		Changes: Each(r.Changes, encodeChange), Sandboxes: Each(r.Sandboxes, EncodeSandbox),
		Problems: Each(r.Problems, EncodeProblem), Unchanged: int32(r.Unchanged),
		Due: Each(r.Due, encodeDue), Searched: Each(r.Searched, EncodeSearch), Evidence: Each(r.Evidence, encodeEvidence),
	}
}

// EncodeSandbox encodes one status.
func EncodeSandbox(s reconcile.Status) *pb.Sandbox {
	return &pb.Sandbox{
		Name: Text(s.Name), Address: Text(s.Address.String()), Key: Text(s.Key), Groups: Each(s.Groups, Text),
		Endpoint: Text(s.Endpoint), NativeId: Text(s.NativeID),
		Mode: modes.encode(s.Mode), Wanted: phases.encodeOptional(s.Wanted),
		ShutdownTime: EncodeTime(s.ShutdownTime), NextChange: EncodeTime(s.NextChange), DeleteTime: EncodeTime(s.DeleteTime),
		Lease: encodeLease(s.Lease), IdleAfterSeconds: s.IdleAfterSeconds, SuspendTime: EncodeTime(s.SuspendTime),
		Phase: phases.encode(s.Phase), Detail: Text(s.Detail), Conditions: Each(s.Conditions, encodeCondition),
		Images: Each(s.Images, Text), Storage: Each(s.Storage, Text), Intents: Each(s.Intents, encodeIntent),
		Held: s.Held, StopConfirmed: s.StopConfirmed, Frozen: s.Frozen, MarkerConfirmed: s.MarkerConfirmed,
		Enforcement: enforcements.encode(s.Enforcement), Holds: Each(s.Holds, encodeHold), Gone: Each(s.Gone, encodeGone),
	}
}

func encodeGone(g reconcile.Gone) *pb.GoneSandbox {
	return &pb.GoneSandbox{HoldId: Text(g.HoldID), NativeId: Text(g.NativeID), Image: Text(g.Image)}
}

func encodeDue(d reconcile.Due) *pb.Due {
	return &pb.Due{
		Name: Text(d.Name), Address: Text(d.Address.String()),
		Action: actions.encode(d.Action), Time: EncodeTime(d.Time), Reason: Text(d.Reason), Lease: encodeLease(d.Lease),
	}
}

func encodeLease(l *schema.Lease) *pb.Lease {
	if l == nil {
		return nil
	}
	return &pb.Lease{Until: EncodeTime(l.Until), Holder: Text(l.Holder), Reason: Text(l.Reason)}
}

// EncodeSearch encodes where one target was searched.
func EncodeSearch(s reconcile.Search) *pb.Search {
	return &pb.Search{Target: Text(s.Target), Namespaces: Each(s.Namespaces, Text)}
}

func encodeHold(h reconcile.Hold) *pb.Hold {
	return &pb.Hold{
		Id: Text(h.ID), State: holdStates.encode(h.State), Reason: Text(h.Reason), Freeze: h.Freeze, DeclaredAt: Text(h.DeclaredAt),
		Actor: Text(h.Actor), CreatedAt: EncodeTime(h.CreatedAt), ReleasedBy: Text(h.ReleasedBy), ReleasedAt: EncodeTime(h.ReleasedAt),
		PhaseBefore: phases.encode(h.PhaseBefore), ReleaseReason: Text(h.ReleaseReason), ClosedBy: Text(h.ClosedBy), ClosedAt: EncodeTime(h.ClosedAt),
	}
}

func encodeCondition(c schema.Condition) *pb.Condition {
	return &pb.Condition{Type: Text(c.Type), Status: Text(c.Status), Reason: Text(c.Reason), Message: Text(c.Message)}
}

func encodeIntent(i reconcile.Intent) *pb.Intent {
	return &pb.Intent{Action: actions.encode(i.Action), Since: EncodeTime(i.Since), Actor: Text(i.Actor)}
}

func encodeChange(c reconcile.Change) *pb.Change {
	change := &pb.Change{
		Name: Text(c.Name), Address: Text(c.Address.String()), NativeId: Text(c.NativeID),
		Action: actions.encode(c.Action), Reason: Text(c.Reason), Effect: Text(c.Effect), Command: Text(c.Command),
		From: phases.encodeOptional(c.From), To: phases.encodeOptional(c.To),
		Enforces: c.Enforces, Violation: c.Violation, Outcome: outcomes.encode(c.Outcome),
	}
	if c.Hold != nil {
		change.Hold = encodeHold(reconcile.Hold{Hold: *c.Hold})
	}
	return change
}

// EncodeProblem encodes one problem.
func EncodeProblem(p reconcile.Problem) *pb.Problem {
	return &pb.Problem{
		Severity: severities.encode(p.Severity), Code: string(p.Code), Message: Text(p.Message),
		Name: Text(p.Name), Address: Text(p.Address.String()), HoldId: Text(p.HoldID), File: Text(p.File), Line: int32(p.Line),
	}
}

// EncodeEvent is the inverse of [DecodeEvent].
func EncodeEvent(e schema.Event) *pb.Event {
	return &pb.Event{
		Serial: e.Serial, Time: EncodeTime(e.Time),
		Name: Text(e.Key), Address: Text(e.Address.String()), Endpoint: Text(e.Endpoint), NativeId: Text(e.NativeID),
		Action: actions.encode(e.Action), HoldId: Text(e.HoldID), Reason: Text(e.Reason),
		Actor: Text(e.Actor), Commit: Text(e.Commit), RunUrl: Text(e.RunURL), Violation: e.Violation,
		Outcome: outcomes.encode(e.Outcome), EndedAt: EncodeTime(e.EndedAt), Phase: phases.encode(e.Phase), Detail: Text(e.Detail),
	}
}

// EncodeTime leaves the zero time unset.
func EncodeTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// Text replaces invalid UTF-8. Protobuf refuses to encode a reply that has even one invalid byte.
func Text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
