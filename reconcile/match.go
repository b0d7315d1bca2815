package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/distribution/reference"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// resolveImages asks the back end what each image to be matched stands for, so that a
// sandbox made from it is found under any of its tags, or none.
func (v *survey) resolveImages(ctx context.Context) {
	resolver, resolves := drivers.As[drivers.ImageResolver](v.driver)
	v.images, v.alike = map[string]string{}, map[[2]string]bool{}
	matches := []*schema.Match{v.scope.Match}
	for _, entry := range v.entries {
		if entry.Match != nil {
			matches = append(matches, entry.Match)
		}
	}
	for _, m := range matches {
		if m == nil || m.Image == "" || !resolves || v.unreachable != nil {
			continue
		}
		if _, known := v.images[m.Image]; known {
			continue
		}
		v.unreachable = v.call(ctx, func(ctx context.Context) (err error) {
			v.images[m.Image], err = resolver.ResolveImage(ctx, m.Image)
			return err
		})
		if v.unreachable != nil && !v.partial {
			v.snapshot = drivers.Snapshot{} // A group's holds are unknown, so nothing may start.
		}
	}
}

func (v *survey) matches(m schema.Match, sb drivers.Sandbox) bool {
	for key, want := range m.Labels {
		if got, ok := sb.Labels[key]; !ok || got != want {
			return false
		}
	}
	if sb.Phase == schema.Missing || sb.NativeID == "" || path.Dir(sb.Name) != v.namespace(m.Namespace) {
		return false
	}
	return m.Image == "" || slices.ContainsFunc(sb.Images, func(image string) bool {
		pair := [2]string{image, m.Image}
		if _, known := v.alike[pair]; !known {
			v.alike[pair] = image == v.images[m.Image] || sameImage(image, m.Image)
		}
		return v.alike[pair]
	})
}

// sameImage knows that alpine is docker.io/library/alpine:latest, and that a digest
// names one image in any repository.
func sameImage(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := reference.ParseAnyReference(a)
	y, errY := reference.ParseAnyReference(b)
	if errX != nil || errY != nil {
		return false
	}
	if x, ok := x.(reference.Digested); ok {
		if y, ok := y.(reference.Digested); ok {
			return x.Digest() == y.Digest()
		}
	}
	tagged := func(r reference.Reference) string {
		named, ok := r.(reference.Named)
		if !ok {
			return r.String()
		}
		if t, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
			return named.Name() + ":" + t.Tag()
		}
		return named.String()
	}
	return tagged(x) == tagged(y)
}

// joinGroups gives each sandbox the entries that match it.
func (v *survey) joinGroups() {
	for _, group := range v.entries {
		if group.Match == nil {
			continue
		}
		members := 0
		for _, s := range v.subjects {
			if v.matches(*group.Match, s.seen) {
				members++
				s.join(group)
				s.selected = s.selected || slices.Contains(v.groups, group.Key)
			}
		}
		if members == 0 && v.unreachable == nil && (len(v.asked)+len(v.groups) == 0 || slices.Contains(v.groups, group.Key)) {
			notice := problem(CodeNotice, "matches no sandbox")
			notice.Name = group.Key
			v.notices = append(v.notices, *notice)
		}
	}
}

// join adds a group's declaration. Its holds always apply; the rest only to a sandbox
// that has no entry of its own, and only if it agrees with the other groups.
func (s *subject) join(group *schema.Sandbox) {
	d := &s.declared
	d.Holds = slices.Concat(d.Holds, group.Holds)
	s.groups = append(s.groups, group.Key)
	if d.Key != "" {
		return
	}
	if len(s.groups) == 1 {
		s.address.Target, d.At = group.Address.Target, group.At
	}
	if field := disagreement(d, group); field != "" {
		s.conflict = problem(CodeInvalidFiles, "%s (%s) and %s (%s) both match it, and disagree on its %s; only its holds are enforced",
			s.groups[0], d.At, group.Key, group.At, field)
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
			values[2] = fmt.Sprint(stamp(s.ShutdownTime), cmp.Or(s.ShutdownPolicy, schema.Retain))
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
