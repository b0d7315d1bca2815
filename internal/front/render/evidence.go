package render

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/internal/base/words"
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
	for _, group := range alike(all, func(e reconcile.Evidence) kind { return kind{e.Planned, e.Earlier, len(e.Saved) > 0, e.Lost} }) {
		lines = slices.Concat(lines, savedLines(group), missedLines(group))
		if lost := group[0].Lost; lost != "" {
			lines = append(lines, "  Not kept: "+lost+".")
		}
	}
	return lines
}

func savedLines(group []reconcile.Evidence) []string {
	e := group[0]
	whose, saved, folder := e.Name, words.List(e.Saved), e.Folder
	if len(group) > 1 {
		whose, folder = words.Sandboxes(len(group)), filepath.Dir(e.Folder)
		if slices.ContainsFunc(group, func(other reconcile.Evidence) bool { return !slices.Equal(other.Saved, e.Saved) }) {
			saved = "a capture of each"
		}
	}
	switch heading := "Evidence of " + whose + ": "; {
	case e.Earlier:
		return []string{heading + "the hold's first capture is kept.", "  Folder: " + folder}
	case saved == "":
		return []string{heading + "nothing is saved."}
	case e.Planned:
		return []string{heading + "the hold will first save " + saved + "."}
	default:
		return []string{heading + "saved " + saved + ".", "  Folder: " + folder}
	}
}

func missedLines(group []reconcile.Evidence) (lines []string) {
	for _, e := range group {
		for _, missed := range e.Missed {
			if len(group) > 1 {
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

func (p Printer) evidenceRows(all []reconcile.Evidence) (rows [][]string) {
	for _, line := range evidenceLines(all) {
		rows = append(rows, []string{" " + p.plain(line)})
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
	var f fields
	f.add("has", e.Saved...)
	f.add("lacks", e.Missed...)
	f.add("not kept", e.Lost)
	p.table(step, f)
}
