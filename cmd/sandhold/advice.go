package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/schema/load"
)

// command returns a sandhold command line that reaches the same files, state and server as this run.
func (a *app) command(words ...[]string) string {
	place := slices.Concat(repeated("-f", a.files), repeated("-t", a.tags), a.remote.words())
	if a.statePath != "" {
		place = append(place, "--state", a.statePath)
	}
	return text.Command(slices.Concat([]string{"sandhold"}, slices.Concat(words...), place)...)
}

func repeated(flag string, values []string) (words []string) {
	for _, value := range values {
		words = append(words, flag, value)
	}
	return words
}

// placedHold is a hold that a hold command has placed or finished, and that no file declares.
type placedHold struct {
	schema.Hold
	on reconcile.Status
}

func placedBy(req reconcile.HoldRequest, report *reconcile.Report) (placed []placedHold) {
	reason := text.Fit(strings.TrimSpace(req.Reason), schema.MaxReasonBytes)
	for _, s := range report.Sandboxes {
		i := slices.IndexFunc(s.Holds, func(h reconcile.Hold) bool {
			return h.State == schema.Active && (h.ID == req.ID || req.ID == "" && h.Reason == reason)
		})
		if i >= 0 && s.Holds[i].DeclaredAt == "" {
			placed = append(placed, placedHold{s.Holds[i].Hold, s})
		}
	}
	return placed
}

// howToRelease has a command for each ID among the holds.
func (a *app) howToRelease(req reconcile.HoldRequest, placed []placedHold) []render.Advice {
	var ids, commands []string
	names := map[string][]string{}
	for _, hold := range placed {
		if names[hold.ID] = append(names[hold.ID], hold.on.Name); len(names[hold.ID]) == 1 {
			ids = append(ids, hold.ID)
		}
	}
	purpose := "To release the hold later (a release starts nothing):"
	for _, id := range ids {
		// The command names the sandboxes only if there are few, or the user has listed them too.
		if len(req.Names) == 0 && req.PID == 0 || len(names[id]) > max(render.Few, len(req.Names)) {
			purpose = "To release the hold later, wherever it is (a release starts nothing):"
			commands = append(commands, a.command([]string{"release", "--hold-id", id, "--all"}, repeated("--target", req.Targets), a.namespace.words()))
		} else {
			commands = append(commands, a.command([]string{"release"}, names[id], []string{"--hold-id", id}))
		}
	}
	if len(commands) == 0 {
		return nil
	}
	return []render.Advice{{Purpose: purpose, Commands: commands}}
}

// howToEnd says how to take each open hold to its next stage.
func (a *app) howToEnd(sandboxes []reconcile.Status, reason string) (advice []render.Advice) {
	for _, s := range sandboxes {
		for _, hold := range s.Holds {
			release := fmt.Sprintf(`To release %s "%s" on %s`, hold.ID, hold.Reason, s.Name)
			which := []string{s.Name, "--hold-id", hold.ID}
			switch {
			case hold.State == schema.Closed || hold.ID == "":
			case hold.State == schema.Released:
				purpose := fmt.Sprintf("Hold %s on %s is Released already. To close it:", hold.ID, s.Name)
				advice = append(advice, render.Advice{Purpose: purpose, Commands: []string{a.command([]string{"close"}, which)}})
			case hold.DeclaredAt != "":
				advice = append(advice, render.Advice{Purpose: release + `, write "state: Released" at ` + hold.DeclaredAt + ", and apply."})
			default:
				if reason != "" {
					which = append(which, "--reason", reason)
				}
				advice = append(advice, render.Advice{Purpose: release + ":", Commands: []string{a.command([]string{"release"}, which)}})
			}
		}
	}
	return advice
}

// showHoldAsFile prints a file that declares the holds, if they are few and their sandboxes have keys.
// A new entry for any other sandbox would take that sandbox out of its group.
func showHoldAsFile(p render.Printer, placed []placedHold) {
	var entries []schema.Sandbox
	for _, hold := range placed {
		entries = append(entries, schema.Sandbox{Key: hold.on.Key, Holds: []schema.DeclaredHold{{Hold: hold.Hold}}})
	}
	if len(entries) == 0 || len(entries) > render.Few || slices.ContainsFunc(entries, func(s schema.Sandbox) bool { return s.Key == "" }) {
		return
	}
	yaml, err := load.Encode(load.YAML, schema.Desired{Sandboxes: entries})
	if err != nil {
		return
	}
	p.Paragraph(
		fmt.Sprintf("Optional: to keep the hold in git, commit this as %s.", path.Join("sandboxes", "holds", placed[0].ID+".yaml")),
		"If you do, you release the hold by editing that file, and not by a command.")
	for line := range strings.Lines(string(yaml)) {
		p.Verbatim("  " + strings.TrimSuffix(line, "\n"))
	}
}

// howToStart follows a release that has left sandboxes down.
func (a *app) howToStart(req reconcile.ReleaseRequest, report *reconcile.Report) (advice []render.Advice) {
	var startable, keptDown []string
	for _, s := range report.Sandboxes {
		expired := !s.ShutdownTime.IsZero() && !s.ShutdownTime.After(a.now())
		switch {
		case len(s.Holds) == 0 || s.Holds[0].State != schema.Released || s.Phase == schema.Missing || s.Phase == schema.Running:
		case s.Mode == schema.ModeSuspended || expired: // The files keep it stopped, so resume could be refused.
			keptDown = append(keptDown, s.Name)
		default:
			startable = append(startable, s.Name)
		}
	}
	if len(startable)+len(keptDown) == 0 || report.Err() != nil {
		return nil
	}
	const waits = "A release starts nothing. "
	if req.All { // Only then does this command reach no further than the release did.
		undo := a.command([]string{"resume", "--hold-id", req.ID}, repeated("--target", req.Targets), a.namespace.words())
		return []render.Advice{{Purpose: waits + "To close the hold, and start all that it stopped:", Commands: []string{undo}}}
	}
	if len(startable) > 0 {
		resume := a.command([]string{"resume"}, startable)
		advice = append(advice, render.Advice{Purpose: "To close the hold and start now:", Commands: []string{resume}})
	}
	if len(keptDown) > 0 {
		closing := a.command([]string{"close"}, keptDown, []string{"--hold-id", req.ID})
		advice = append(advice, render.Advice{Purpose: "To close the hold on what the files keep stopped:", Commands: []string{closing}})
	}
	advice[0].Purpose = waits + advice[0].Purpose
	return advice
}
