package wire

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// DecodeReport is the inverse of [EncodeReport].
func DecodeReport(r *pb.Report) *reconcile.Report {
	return &reconcile.Report{
		Changes: Each(r.Changes, decodeChange), Sandboxes: Each(r.Sandboxes, decodeSandbox),
		Problems: Each(r.Problems, decodeProblem), Unchanged: int(r.Unchanged),
		Due: Each(r.Due, decodeDue), Searched: Each(r.Searched, decodeSearch), Evidence: Each(r.Evidence, decodeEvidence),
	}
}

func decodeSandbox(s *pb.Sandbox) reconcile.Status {
	return reconcile.Status{
		Name: s.Name, Address: decodeAddress(s.Address), Key: s.Key, Groups: s.Groups, Endpoint: s.Endpoint, NativeID: s.NativeId,
		Mode: modes.decode(s.Mode), Wanted: phases.decodeOptional(s.Wanted),
		ShutdownTime: DecodeTime(s.ShutdownTime), NextChange: DecodeTime(s.NextChange), DeleteTime: DecodeTime(s.DeleteTime),
		Lease: decodeLease(s.Lease), IdleAfterSeconds: s.IdleAfterSeconds, SuspendTime: DecodeTime(s.SuspendTime),
		Phase: phases.decode(s.Phase), Detail: s.Detail, Conditions: Each(s.Conditions, decodeCondition),
		Images: s.Images, Storage: s.Storage, Intents: Each(s.Intents, decodeIntent),
		Held: s.Held, StopConfirmed: s.StopConfirmed, Frozen: s.Frozen, MarkerConfirmed: s.MarkerConfirmed,
		Enforcement: enforcements.decode(s.Enforcement), Holds: Each(s.Holds, decodeHold), Gone: Each(s.Gone, decodeGone),
	}
}

func decodeGone(g *pb.GoneSandbox) reconcile.Gone {
	return reconcile.Gone{HoldID: g.HoldId, NativeID: g.NativeId, Image: g.Image}
}

func decodeDue(d *pb.Due) reconcile.Due {
	return reconcile.Due{
		Name: d.Name, Address: decodeAddress(d.Address),
		Action: actions.decode(d.Action), Time: DecodeTime(d.Time), Reason: d.Reason, Lease: decodeLease(d.Lease),
	}
}

func decodeLease(l *pb.Lease) *schema.Lease {
	if l == nil {
		return nil
	}
	return &schema.Lease{Until: DecodeTime(l.Until), Holder: l.Holder, Reason: l.Reason}
}

func decodeSearch(s *pb.Search) reconcile.Search {
	return reconcile.Search{Target: s.Target, Namespaces: s.Namespaces}
}

func decodeHold(h *pb.Hold) reconcile.Hold {
	return reconcile.Hold{DeclaredAt: h.DeclaredAt, Hold: schema.Hold{
		ID: h.Id, State: holdStates.decode(h.State), Reason: h.Reason, Freeze: h.Freeze,
		Actor: h.Actor, CreatedAt: DecodeTime(h.CreatedAt), ReleasedBy: h.ReleasedBy, ReleasedAt: DecodeTime(h.ReleasedAt),
		PhaseBefore: phases.decode(h.PhaseBefore), ReleaseReason: h.ReleaseReason, ClosedBy: h.ClosedBy, ClosedAt: DecodeTime(h.ClosedAt),
	}}
}

func decodeCondition(c *pb.Condition) schema.Condition {
	return schema.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message}
}

func decodeIntent(i *pb.Intent) reconcile.Intent {
	return reconcile.Intent{Action: actions.decode(i.Action), Since: DecodeTime(i.Since), Actor: i.Actor}
}

func decodeChange(c *pb.Change) reconcile.Change {
	change := reconcile.Change{
		Name: c.Name, Address: decodeAddress(c.Address), NativeID: c.NativeId,
		Action: actions.decode(c.Action), Reason: c.Reason, Effect: c.Effect, Command: c.Command,
		From: phases.decodeOptional(c.From), To: phases.decodeOptional(c.To),
		Enforces: c.Enforces, Violation: c.Violation, Outcome: outcomes.decode(c.Outcome),
	}
	if c.Hold != nil {
		change.Hold = new(decodeHold(c.Hold).Hold)
	}
	return change
}

// decodeProblem treats an unknown severity as an error.
func decodeProblem(p *pb.Problem) reconcile.Problem {
	return reconcile.Problem{
		Severity: cmp.Or(severities.decode(p.Severity), reconcile.Failure), Code: reconcile.Code(p.Code), Message: p.Message,
		Name: p.Name, Address: decodeAddress(p.Address), HoldID: p.HoldId, File: p.File, Line: int(p.Line),
	}
}

// DecodeEvent is the inverse of [EncodeEvent].
func DecodeEvent(e *pb.Event) schema.Event {
	return schema.Event{
		Serial: e.Serial, Time: DecodeTime(e.Time),
		Key: e.Name, Address: decodeAddress(e.Address), Endpoint: e.Endpoint, NativeID: e.NativeId,
		Action: actions.decode(e.Action), HoldID: e.HoldId, Reason: e.Reason,
		Origin: schema.Origin{Actor: e.Actor, Commit: e.Commit, RunURL: e.RunUrl}, Violation: e.Violation,
		Outcome: outcomes.decode(e.Outcome), EndedAt: DecodeTime(e.EndedAt), Phase: phases.decode(e.Phase), Detail: e.Detail,
	}
}

// decodeAddress does not validate the address, because the address is only displayed.
func decodeAddress(address string) schema.Address {
	target, name, _ := strings.Cut(address, "/")
	return schema.Address{Target: target, Name: name}
}

// DecodeTime returns the zero time for an unset timestamp.
func DecodeTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}
