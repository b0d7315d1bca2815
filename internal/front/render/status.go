package render

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fatih/color"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Status prints how the sandboxes stand as a whole, and then a line for each.
func (p Printer) Status(sandboxes []reconcile.Status) {
	if len(sandboxes) == 0 {
		p.Linef("No sandboxes are declared or held.")
		return
	}
	p.Linef("%s", census(sandboxes))
	p.Gap()
	p.Overview(sandboxes)
	p.Paragraph(unguarded(sandboxes)...)
}

// census reads like "3 sandboxes: 2 Running, 1 Suspended. 1 is held."
func census(sandboxes []reconcile.Status) string {
	var phases []string
	for phase := schema.Unknown; phase <= schema.Missing; phase++ {
		phases = append(phases, words.Phase(phase))
	}
	counts, held, running, doubtful := map[string]int{}, 0, 0, 0
	for _, s := range sandboxes {
		counts[words.Phase(s.Phase)]++
		if !s.Held {
			continue
		}
		if held++; s.Phase == schema.Running {
			running++
		} else if !s.Contained() && !s.Frozen {
			doubtful++
		}
	}
	var sentences []string
	if running > 0 {
		sentences = append(sentences, words.Count(running, "held sandbox IS", "held sandboxes ARE")+" RUNNING.")
	}
	if doubtful > 0 {
		sentences = append(sentences, words.Count(doubtful, "held sandbox", "held sandboxes")+" MAY STILL BE RUNNING.")
	}
	sentences = append(sentences, words.Sandboxes(len(sandboxes))+":", tally(counts, phases...))
	if held > 0 {
		sentences = append(sentences, words.Count(held, "is", "are")+" held.")
	}
	return join(" ", sentences...)
}

// Overview prints the table alone.
func (p Printer) Overview(sandboxes []reconcile.Status) {
	var rows [][]string
	for _, s := range sandboxes {
		rows = append(rows, []string{
			p.plain(s.Name), p.plain(targetBeside(s.Name, s.Address)), p.plain(string(s.Mode)),
			p.paint(phaseHue(s), words.Phase(s.Phase)), p.plain(p.notes(s)),
		})
	}
	if len(rows) > 0 {
		p.titled([]string{"NAME", "TARGET", "MODE", "PHASE", "NOTES"}, rows)
	}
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

// holdIDs returns the sandbox's holds that are at a stage.
func holdIDs(s reconcile.Status, stage schema.HoldState) (ids []string) {
	for _, hold := range s.Holds {
		if hold.State == stage {
			ids = append(ids, cmp.Or(hold.ID, "an unreadable marker"))
		}
	}
	return ids
}

// notes is the table's last column. It says of a held sandbox exactly what was seen.
func (p Printer) notes(s reconcile.Status) string {
	var notes []string
	if s.Held {
		notes = append(notes, "held by "+words.List(holdIDs(s, schema.Active)))
	}
	switch {
	case s.Held && s.StopConfirmed:
		notes = append(notes, "stop confirmed")
	case s.Held && s.Phase == schema.Running:
		notes = append(notes, "NOT STOPPED")
	case s.Held && !s.Contained():
		notes = append(notes, "stop not confirmed")
	}
	for _, id := range holdIDs(s, schema.Released) {
		notes = append(notes, id+" is Released")
	}
	return join("; ", append(notes, p.remarks(s)...)...)
}

// remarks are what there is to know of a sandbox apart from its phase and its holds.
func (p Printer) remarks(s reconcile.Status) (notes []string) {
	if len(s.Gone) > 0 && s.Phase != schema.Missing {
		notes = append(notes, "the sandbox that was first held under this name is gone")
	}
	// If the phase is Unknown, a problem says why, and that nothing could be confirmed.
	if s.Held && !s.MarkerConfirmed && s.Phase != schema.Unknown {
		notes = append(notes, "marker not confirmed")
	}
	for _, intent := range s.Intents {
		notes = append(notes, fmt.Sprintf("%s unfinished since %s", intent.Action, p.moment(intent.Since)))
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
	if !slices.Contains([]schema.Phase{schema.Running, schema.Suspended, schema.Paused, schema.Unknown}, s.Phase) {
		notes = append(notes, s.Detail)
	}
	return notes
}
