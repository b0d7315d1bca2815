package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Details prints, for each sandbox, what someone who is looking into it needs.
func (p Printer) Details(sandboxes ...reconcile.Status) {
	for i, s := range sandboxes {
		if i > 0 {
			p.Gap()
		}
		p.Linef("%s is %s.", s.Name, p.stands(s, nil))
		p.Gap()
		p.table(step, p.details(s))
	}
}

func (p Printer) details(s reconcile.Status) (f fields) {
	f.add("address", s.Address.String()+" at "+cmp.Or(s.Endpoint, "an unknown endpoint"))
	f.add("groups", strings.Join(s.Groups, ", "))
	f.add("mode", string(s.Mode))
	if s.Wanted != nil && *s.Wanted != s.Phase {
		f.add("wanted", words.Phase(*s.Wanted))
	}
	if s.Phase == schema.Unknown {
		s.Detail = "" // A problem has the cause.
	}
	f.add("phase", join(": ", words.Phase(s.Phase), s.Detail))
	for _, c := range s.Conditions {
		f.add("condition", join(": ", join(" ", c.Type+"="+c.Status, c.Reason), c.Message))
	}
	f.add("idle after", idleAfter(s))
	if s.Lease != nil { // The sentence above the details has its holder and its end.
		f.add("leased for", quote(s.Lease.Reason))
	}
	for _, hold := range s.Holds {
		f.add("hold", p.describeHold(hold)...)
	}
	for _, gone := range s.Gone {
		f.add("gone", fmt.Sprintf("the sandbox that %s held no longer exists: ID %s, image %s", gone.HoldID, gone.NativeID, cmp.Or(gone.Image, "not recorded")))
	}
	if s.Held {
		f.add("guard", describeGuard(s))
	}
	f.add("native ID", s.NativeID)
	f.add("image", s.Images...)
	f.add("storage", s.Storage...)
	return f
}

// describeHold has a line for the hold, and a line for each stage that it has reached.
func (p Printer) describeHold(hold reconcile.Hold) []string {
	lines := []string{join(" ", hold.ID, "("+hold.State.String()+")", quote(hold.Reason))}
	if !hold.CreatedAt.IsZero() {
		lines = append(lines, "placed "+join(" by ", p.moment(hold.CreatedAt), hold.Actor))
	}
	if !hold.ReleasedAt.IsZero() {
		lines = append(lines, join(" ", "released", join(" by ", p.moment(hold.ReleasedAt), hold.ReleasedBy), quote(hold.ReleaseReason)))
	}
	if !hold.ClosedAt.IsZero() {
		lines = append(lines, "closed "+join(" by ", p.moment(hold.ClosedAt), hold.ClosedBy))
	}
	if hold.DeclaredAt != "" {
		lines = append(lines, "declared at "+hold.DeclaredAt)
	}
	return lines
}
