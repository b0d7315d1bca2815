package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Status prints a table of the sandboxes, and then the details of the held ones, or of all.
func (p Printer) Status(sandboxes []reconcile.Status, detailAll bool) {
	p.Overview(sandboxes)
	for _, s := range sandboxes {
		if s.Held || detailAll {
			fmt.Fprintln(p.Out)
			p.Details(s)
		}
	}
}

// Overview prints the table alone.
func (p Printer) Overview(sandboxes []reconcile.Status) {
	if len(sandboxes) == 0 {
		p.Linef("No sandboxes are declared or held.")
		return
	}
	rows := [][]string{{"NAME", "TARGET", "MODE", "PHASE", "NOTES"}}
	for _, s := range sandboxes {
		rows = append(rows, []string{
			p.plain(s.Name), p.plain(s.Address.Target), p.plain(cmp.Or(string(s.Mode), "-")),
			p.paint(phaseHue(s), s.Phase.String()), p.plain(p.notes(s)),
		})
	}
	p.table("", rows)
}

func phaseHue(s reconcile.Status) color.Attribute {
	switch {
	case s.Phase == schema.Unknown, s.Phase == schema.Failed, s.Held && !s.Contained():
		return color.FgRed
	case s.Held:
		return color.FgMagenta
	case s.Phase == schema.Running:
		return color.FgGreen
	}
	return color.Reset
}

// containment says, of a held sandbox, exactly what was seen.
func containment(s reconcile.Status) string {
	switch {
	case s.StopConfirmed:
		return "stop confirmed"
	case s.Contained():
		return "frozen"
	case s.Frozen:
		return "frozen, stop not confirmed"
	}
	return "stop not confirmed"
}

func (p Printer) notes(s reconcile.Status) string {
	var notes []string
	for _, hold := range s.Holds {
		switch hold.State {
		case schema.Closed:
		case schema.Active:
			notes = append(notes, "held by "+cmp.Or(hold.ID, "an unreadable marker"))
		case schema.Released:
			notes = append(notes, "released from "+hold.ID)
		}
	}
	if len(s.Gone) > 0 {
		notes = append(notes, "what was held is gone")
	}
	if s.Held {
		notes = append(notes, containment(s))
		if !s.MarkerConfirmed {
			notes = append(notes, "marker not confirmed")
		}
	}
	for _, intent := range s.Intents {
		notes = append(notes, fmt.Sprintf("%s open since %s", intent.Action, p.moment(intent.Since)))
	}
	notes = append(notes, p.leaseNotes(s)...)
	switch {
	case s.NextChange.IsZero():
	case s.Mode == schema.ModeSuspended:
		notes = append(notes, "schedule resumes it "+p.moment(s.NextChange))
	case s.SuspendTime.IsZero(): // Otherwise that has the last word, since a lease may outlast the window.
		notes = append(notes, "schedule suspends it "+p.moment(s.NextChange))
	}
	switch {
	case s.ShutdownTime.IsZero():
	case s.ShutdownTime.After(p.Now):
		notes = append(notes, "expires "+p.moment(s.ShutdownTime))
	default:
		notes = append(notes, "expired "+p.moment(s.ShutdownTime))
	}
	if !s.DeleteTime.IsZero() {
		notes = append(notes, "deleted "+p.moment(s.DeleteTime)+" if it stays stopped")
	}
	if s.Phase != schema.Running && s.Phase != schema.Suspended && s.Phase != schema.Paused {
		notes = append(notes, s.Detail)
	}
	return join("; ", notes...)
}

// Details prints what someone who is looking into a sandbox needs.
func (p Printer) Details(s reconcile.Status) {
	var rows [][]string
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				rows, label = append(rows, []string{label, p.plain(value)}), ""
			}
		}
	}
	add("address", s.Address.String()+" at "+cmp.Or(s.Endpoint, "an unknown endpoint"))
	add("groups", strings.Join(s.Groups, ", "))
	if s.Wanted != nil {
		add("wanted", s.Wanted.String())
	}
	add("phase", join(": ", s.Phase.String(), s.Detail))
	for _, c := range s.Conditions {
		add("condition", join(": ", join(" ", c.Type+"="+c.Status, c.Reason), c.Message))
	}
	add("idle after", idleAfter(s))
	add("lease", p.describeLease(s.Lease))
	if !s.SuspendTime.IsZero() {
		add("suspend", p.suspension(s))
	}
	for _, hold := range s.Holds {
		add("hold", p.describeHold(hold))
	}
	for _, gone := range s.Gone {
		add("gone", fmt.Sprintf("the sandbox that %s held no longer exists: ID %s, image %s", gone.HoldID, gone.NativeID, cmp.Or(gone.Image, "not recorded")))
	}
	if s.Held {
		add("enforcement", map[reconcile.Enforcement]string{
			reconcile.Detected:  "detected: other clients can start it, until the next apply or watch stops it",
			reconcile.Prevented: "prevented: a guard refuses other clients",
		}[s.Enforcement])
	}
	add("native ID", s.NativeID)
	add("image", s.Images...)
	add("storage", s.Storage...)
	fmt.Fprintln(p.Out, p.paint(color.Bold, s.Name))
	p.table("  ", rows)
}

func (p Printer) describeHold(hold reconcile.Hold) string {
	placed, released := "", ""
	if !hold.CreatedAt.IsZero() {
		placed = "placed " + join(" by ", p.moment(hold.CreatedAt), hold.Actor)
	}
	if !hold.ReleasedAt.IsZero() {
		released = join(" ", "released", join(" by ", p.moment(hold.ReleasedAt), hold.ReleasedBy), quote(hold.ReleaseReason))
	}
	if !hold.ClosedAt.IsZero() {
		released = join(", ", released, "closed "+join(" by ", p.moment(hold.ClosedAt), hold.ClosedBy))
	}
	return join(", ", join(" ", hold.ID, hold.State.String(), quote(hold.Reason)), placed, released, hold.DeclaredAt)
}

// Outcome prints what a command did, and a sentence on where each of its sandboxes stands.
func (p Printer) Outcome(report *reconcile.Report) {
	p.Changes(report.Changes)
	p.evidence(report.Evidence)
	for _, s := range report.Sandboxes {
		p.stands(s)
	}
}

func (p Printer) stands(s reconcile.Status) {
	p.Linef("%s.", join("; ", s.Name+" is "+s.Phase.String(), p.notes(s)))
}

// Searched says where an operation has looked: always if it found nothing, and else where
// namespaces leave room for doubt.
func (p Printer) Searched(report *reconcile.Report, foundNothing bool) {
	inSome := func(s reconcile.Search) bool { return len(s.Namespaces) > 0 && s.Namespaces[0] != schema.AllNamespaces }
	if len(report.Searched) == 0 || !foundNothing && !slices.ContainsFunc(report.Searched, inSome) {
		return
	}
	line := "Looked in " + report.Where() + "."
	if slices.ContainsFunc(report.Searched, inSome) {
		line += " Other namespaces were not searched."
	}
	p.Linef("%s", line)
}
