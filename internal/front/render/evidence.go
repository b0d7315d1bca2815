package render

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/reconcile"
)

// mostMissed is how many of the things that were missed the text has, for each kind of evidence.
const mostMissed = 3

// evidenceLines says what holds save and lose. Sandboxes that fare alike share their lines.
func evidenceLines(all []reconcile.Evidence) (lines []string) {
	type kind struct {
		planned, earlier, saves bool
		lost                    string
	}
	var kinds []kind
	alike := map[kind][]reconcile.Evidence{}
	for _, e := range all {
		k := kind{e.Planned, e.Earlier, len(e.Saved) > 0, e.Lost}
		if alike[k] = append(alike[k], e); len(alike[k]) == 1 {
			kinds = append(kinds, k)
		}
	}
	for _, k := range kinds {
		lines = slices.Concat(lines, []string{evidenceHeading(alike[k])}, missedLines(alike[k]))
		if k.lost != "" {
			lines = append(lines, "  Not kept: "+k.lost+".")
		}
	}
	return lines
}

func evidenceHeading(alike []reconcile.Evidence) string {
	e := alike[0]
	whose, saved, folder := e.Name, enumerate(e.Saved), e.Folder
	if len(alike) > 1 {
		whose, folder = fmt.Sprint(len(alike), " sandboxes"), filepath.Dir(e.Folder)
		if slices.ContainsFunc(alike, func(other reconcile.Evidence) bool { return !slices.Equal(other.Saved, e.Saved) }) {
			saved = "a capture of each"
		}
	}
	switch {
	case e.Earlier:
		return fmt.Sprintf("Evidence of %s: the hold's first capture is kept, in %s.", whose, folder)
	case saved == "":
		return fmt.Sprintf("Evidence of %s: nothing is saved.", whose)
	case e.Planned:
		return fmt.Sprintf("Evidence of %s: the hold will first save %s.", whose, saved)
	}
	return fmt.Sprintf("Evidence of %s: saved %s in %s.", whose, saved, folder)
}

func missedLines(alike []reconcile.Evidence) (lines []string) {
	for _, e := range alike {
		for _, missed := range e.Missed {
			if len(alike) > 1 {
				missed = "of " + e.Name + ", " + missed
			}
			lines = append(lines, "  Missed: "+missed+".")
		}
	}
	if more := len(lines) - mostMissed; more > 0 {
		return append(lines[:mostMissed], fmt.Sprintf("  Missed: %d more, which -o json and each bundle's manifest list.", more))
	}
	return lines
}

// enumerate reads like "a, b and c".
func enumerate(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// evidence prints what holds save and lose, as a paragraph of its own.
func (p Printer) evidence(all []reconcile.Evidence) {
	for _, line := range evidenceLines(all) {
		p.Linef("%s", line)
	}
	if len(all) > 0 {
		fmt.Fprintln(p.Out)
	}
}

func (p Printer) evidenceRows(all []reconcile.Evidence) (rows [][]string) {
	for _, line := range evidenceLines(all) {
		rows = append(rows, []string{"", p.plain(line)})
	}
	return rows
}

// LogEvidence is how a server or a watcher tells what its holds have saved and missed.
func LogEvidence(log *slog.Logger, all []reconcile.Evidence) {
	for _, e := range all {
		if len(e.Missed) > 0 {
			log.Warn("evidence", "sandbox", e.Name, "folder", e.Folder, "missed", strings.Join(e.Missed, "; "))
		} else if len(e.Saved) > 0 && !e.Planned {
			log.Info("evidence", "sandbox", e.Name, "folder", e.Folder)
		}
	}
}

// Bundle prints what an archive has, and what it lacks.
func (p Printer) Bundle(file string, e reconcile.Evidence) {
	p.Linef("Wrote the evidence of %s to %s.", e.Name, file)
	var rows [][]string
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				rows, label = append(rows, []string{label, p.plain(value)}), ""
			}
		}
	}
	add("has", e.Saved...)
	add("lacks", e.Missed...)
	add("not kept", e.Lost)
	p.table("  ", rows)
}
