package survey

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

func (s *sources) matches(m schema.Match, sb drivers.Sandbox) bool {
	for key, want := range m.Labels {
		if got, ok := sb.Labels[key]; !ok || got != want {
			return false
		}
	}
	if sb.Phase == schema.Missing || sb.NativeID == "" || s.backend.Layout.Of(sb.Name) != s.backend.Layout.OfMatch(m) {
		return false
	}
	return m.Image == "" || slices.ContainsFunc(sb.Images, func(image string) bool { return s.images.same(image, m.Image) })
}

// joinGroups gives each sandbox the entries that match it.
func (s *sources) joinGroups() {
	for _, group := range s.endpoint.Entries {
		if group.Match == nil {
			continue
		}
		asked, members := slices.Contains(s.endpoint.askedGroups, group.Key), 0
		for _, f := range s.survey.Facts {
			if s.matches(*group.Match, f.Seen) {
				members++
				joinGroup(f, group)
				f.Selected = f.Selected || asked
			}
		}
		if members == 0 && s.survey.Unreachable == nil && (asked || !s.endpoint.named()) {
			notice := report.Problemf(report.CodeNotice, "matches no sandbox")
			notice.Name = group.Key
			s.survey.Notices = append(s.survey.Notices, *notice)
		}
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
	d.GracePeriod = cmp.Or(d.GracePeriod, group.GracePeriod)
	d.ShutdownTime, d.ShutdownPolicy = cmp.Or(d.ShutdownTime, group.ShutdownTime), cmp.Or(d.ShutdownPolicy, group.ShutdownPolicy)
	labels := map[string]string{}
	maps.Copy(labels, group.Labels)
	maps.Copy(labels, d.Labels)
	d.Labels = labels
}

// disagreement names a field that both set, to different values.
func disagreement(a, b *schema.Sandbox) string {
	fields := func(s *schema.Sandbox) (values [3]string) {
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
		return values
	}
	x, y := fields(a), fields(b)
	for i, field := range []string{"mode", "grace period", "expiry"} {
		if x[i] != "" && y[i] != "" && x[i] != y[i] {
			return field
		}
	}
	return ""
}
