package watch

import (
	"maps"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
)

// quietPeriod is how long a project must go unchanged before a watcher starts its members.
// It outlasts the usual grace period of 10 s, during which a deploy shows no change.
const quietPeriod = 15 * time.Second

// projects tells when another tool, such as Compose, is at work on a set of sandboxes.
// Starting one of those would upset that tool's order, or undo what it has just done.
type projects struct {
	members map[string]member // by native ID; nil before the first listing
	quietAt map[string]time.Time
}

type member struct {
	project, name string
	up            bool
}

// note compares a pass with the one before. A project is busy while it has an interim
// member, and after a member has come, gone, been renamed or been stopped by someone else.
func (p *projects) note(b batch.Batch, now time.Time) {
	if b.Survey.Unreachable != nil {
		return
	}
	if p.quietAt == nil {
		p.quietAt = map[string]time.Time{}
	}
	maps.DeleteFunc(p.quietAt, func(_ string, at time.Time) bool { return !at.After(now) })
	stopping := map[string]bool{}
	for _, plan := range b.Plans {
		if _, stops := rules.Find(plan.Steps, rules.Stop); stops {
			stopping[plan.Facts.Seen.NativeID] = true
		}
	}
	members := map[string]member{}
	for _, sb := range b.Survey.Deployed {
		if sb.Exempt != "" && !sb.Interim {
			continue // Jobs and one-offs come and go without a deploy.
		}
		members[sb.NativeID] = member{sb.Project, sb.Name, !sb.Stopped() && !stopping[sb.NativeID]}
		if sb.Interim || p.changed(sb) {
			p.quietAt[sb.Project] = now.Add(quietPeriod)
		}
	}
	for nativeID, was := range p.members {
		if _, there := members[nativeID]; !there {
			p.quietAt[was.project] = now.Add(quietPeriod)
		}
	}
	p.members = members
}

func (p *projects) changed(sb drivers.Sandbox) bool {
	was := p.members[sb.NativeID]
	return p.members != nil && (was.name != sb.Name || was.up && sb.Stopped())
}

func (p *projects) busy(project string) bool {
	_, busy := p.quietAt[project]
	return busy
}
