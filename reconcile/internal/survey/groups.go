package survey

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

func (s *sources) groups() []*schema.Sandbox {
	return slices.DeleteFunc(s.endpoint.EveryEntry(), func(entry *schema.Sandbox) bool { return entry.Match == nil })
}

// joinGroups applies each group to the sandboxes that match it. If it cannot tell whether a sandbox
// is a member, it sets that sandbox's Conflict, so that only its known holds are enforced.
func (s *sources) joinGroups() {
	for _, group := range s.groups() {
		asked, members := slices.Contains(s.endpoint.askedGroups, group.Key), 0
		var undecided error
		for _, f := range s.survey.Facts {
			member, err := s.matches(*group.Match, f.Seen, false)
			if err != nil {
				var doubt error = report.Problemf(report.CodeFailed, "cannot tell which sandboxes are in the group %s: %v", group.Key, err)
				f.Conflict = cmp.Or(f.Conflict, doubt)
				if s.within(f) {
					undecided = doubt
				}
			} else if member {
				members++
				joinGroup(f, group)
				f.Selected = f.Selected || asked
			}
		}
		switch {
		case slices.Contains(s.endpoint.borrowed, group) && undecided == nil, !asked && (s.endpoint.named() || s.scope.Match != nil):
		case undecided != nil:
			s.survey.Notices = append(s.survey.Notices, report.Failed(undecided).Problems...)
		case members == 0 && !s.bounds.Confines():
			s.noteEmpty(group)
		}
	}
}

// noteEmpty warns of a group without members, if the survey would have seen them.
func (s *sources) noteEmpty(group *schema.Sandbox) {
	id := s.backend.Layout.OfEntry(group)
	if !s.listed(id) || s.blindness(id) != nil {
		return
	}
	message := "matches no sandbox"
	if s.backend.Layout.Divided() {
		message += " in " + report.Search{Target: group.Address.Target, Namespaces: []string{string(id)}}.String()
	}
	if kind := s.labelsElsewhere(*group.Match, false); kind != "" {
		message += fmt.Sprintf("; labels looks at the Sandbox itself, but a %s has those labels: write %sLabels", kind, kind)
	}
	notice := report.Problemf(report.CodeNotice, "%s", message)
	notice.Name = group.Key
	s.survey.Notices = append(s.survey.Notices, *notice)
}

// joinMatch selects the sandboxes that the scope's match chooses.
func (s *sources) joinMatch() {
	if s.scope.Match == nil {
		return
	}
	var chosen bool
	var undecided error
	for _, f := range s.survey.Facts {
		if !s.within(f) {
			continue
		}
		matches, err := s.matches(*s.scope.Match, f.Seen, true)
		f.Selected, chosen, undecided = matches, chosen || matches, cmp.Or(undecided, err)
	}
	if undecided != nil {
		s.survey.Notices = append(s.survey.Notices, *report.Problemf(report.CodeFailed, "cannot tell what matches on target %s: %v", s.endpoint.Target(), undecided))
	} else if kind := s.labelsElsewhere(*s.scope.Match, true); kind != "" && !chosen {
		s.survey.Notices = append(s.survey.Notices, *report.Problemf(report.CodeNotice, "no Sandbox has those labels, but a %s has: pass them as --%s-labels", kind, kind))
	}
}

// joinGroup adds a group's declaration. Its holds always apply; the rest only to a sandbox
// that has no entry of its own, and only if it agrees with the other groups.
func joinGroup(f *rules.Facts, group *schema.Sandbox) {
	d := &f.Declared
	d.Holds = slices.Concat(d.Holds, group.Holds)
	f.Groups = append(f.Groups, group.Key)
	if d.Key != "" {
		return
	}
	if len(f.Groups) == 1 {
		f.Address.Target, d.At = group.Address.Target, group.At
	}
	if field := disagreement(d, group); field != "" {
		f.Conflict = report.Problemf(report.CodeInvalidFiles, "%s (%s) and %s (%s) both match it, and disagree on its %s; only its holds are enforced",
			f.Groups[0], d.At, group.Key, group.At, field)
	}
	d.Mode, d.ModeAt, d.Schedule = cmp.Or(d.Mode, group.Mode), cmp.Or(d.ModeAt, group.ModeAt), cmp.Or(d.Schedule, group.Schedule)
	d.HoldOnAlert = d.HoldOnAlert || group.HoldOnAlert
	d.GracePeriod, d.IdleAfter = cmp.Or(d.GracePeriod, group.GracePeriod), cmp.Or(d.IdleAfter, group.IdleAfter)
	d.ShutdownTime, d.ShutdownPolicy = cmp.Or(d.ShutdownTime, group.ShutdownTime), cmp.Or(d.ShutdownPolicy, group.ShutdownPolicy)
	d.MaxAge, d.DeleteAfterSuspended = cmp.Or(d.MaxAge, group.MaxAge), cmp.Or(d.DeleteAfterSuspended, group.DeleteAfterSuspended)
	if group.ShutdownPolicy == schema.Delete || group.DeleteAfterSuspended > 0 {
		f.JoinedWith = rules.LabelDigest(f.Seen)
	}
	labels := map[string]string{}
	maps.Copy(labels, group.Labels)
	maps.Copy(labels, d.Labels)
	d.Labels = labels
}

// disagreement names a field that both set, to different values.
func disagreement(a, b *schema.Sandbox) string {
	fields := func(s *schema.Sandbox) (values [7]string) {
		values[0] = string(s.Mode)
		if s.Schedule != nil {
			values[0] = s.Schedule.String()
		}
		if s.GracePeriod != nil {
			values[1] = s.GracePeriod.String()
		}
		if !s.ShutdownTime.IsZero() {
			values[2] = fmt.Sprint(rules.Stamp(s.ShutdownTime), cmp.Or(s.ShutdownPolicy, schema.Retain))
		}
		if s.MaxAge != 0 {
			values[3] = s.MaxAge.String()
		}
		if s.DeleteAfterSuspended != 0 {
			values[4] = s.DeleteAfterSuspended.String()
		}
		// One group's shutdownPolicy Delete must not be combined with another group's time.
		if a.MaxAge+b.MaxAge != 0 && (s.MaxAge != 0 || !s.ShutdownTime.IsZero() || s.ShutdownPolicy != "") {
			values[5] = string(cmp.Or(s.ShutdownPolicy, schema.Retain))
		}
		if s.IdleAfter != 0 {
			values[6] = s.IdleAfter.String()
		}
		return values
	}
	x, y := fields(a), fields(b)
	for i, field := range []string{"mode", "grace period", "expiry", "maxAge", "deleteAfterSuspended", "shutdownPolicy", "idleAfter"} {
		if x[i] != "" && y[i] != "" && x[i] != y[i] {
			return field
		}
	}
	return ""
}
