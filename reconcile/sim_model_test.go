package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// model restates the promises of docs/promises.md as rules on a log. It shares no logic
// with the rules or the transitions: it keeps what each run was told, and asks of each act
// whether that allowed it.
type model struct {
	conditional bool
	disks       map[*machine]fact // the last write to each state
	runs        map[*simRun]*witness
	broken      error
}

// witness is what one run has been told, and has done.
type witness struct {
	*simRun
	diskAtStart fact
	marked      holdStates // seen in a marker, or written to one
	readings    []fact     // of markers
	last        map[string]drivers.Sandbox
	sightings   map[string][]drivers.Sandbox
	wasHeld     map[string]bool // by a recorded hold, at some time during the run
	// wasPlainlyHeld is the same for holds that ask for no freeze.
	wasPlainlyHeld map[string]bool
	wasReleased    map[string]bool // and the same for Released holds
	starting       map[string]bool // a Resume is in flight
	overtaken      map[string]holdKey
	placed         bool
	disturbed      bool
}

// judgeLog returns the first broken promise, and its place in the log.
func judgeLog(log []fact, conditional bool) (int, error) {
	m := &model{conditional: conditional, disks: map[*machine]fact{}, runs: map[*simRun]*witness{}}
	for i, f := range log {
		if m.judge(f); m.broken != nil {
			return i, m.broken
		}
	}
	return 0, nil
}

func (m *model) require(ok bool, promise int, rule string) {
	if !ok {
		m.broken = cmp.Or(m.broken, fmt.Errorf("promise %d is broken: %s", promise, rule))
	}
}

func (m *model) judge(f fact) {
	w := m.runs[f.run]
	if f.writes() {
		m.require(!w.is("plan", "status", "history"), 6, "a command that only reads wrote")
	}
	switch f.kind {
	case began:
		m.runs[f.run] = &witness{
			simRun: f.run, diskAtStart: m.disks[f.run.host], last: map[string]drivers.Sandbox{}, sightings: map[string][]drivers.Sandbox{},
			wasHeld: map[string]bool{}, wasPlainlyHeld: map[string]bool{}, wasReleased: map[string]bool{},
			starting: map[string]bool{}, overtaken: map[string]holdKey{},
		}
	case requested:
		m.judgeCall(w, f)
	case landed:
		m.judgeEffect(w, f)
	case answered:
		w.hear(f)
	case wrote:
		m.judgeWrite(w, f)
	case reported, ended:
		m.judgeReport(w, f)
	case befell:
		for _, w := range m.runs {
			if f.method == "lose markers" || f.method == "recreate" {
				clear(w.overtaken)
			}
		}
	case settled:
		m.judgeEnd(f)
	}
	for _, w := range m.runs {
		for k, state := range joined(w.diskAtStart.holds, w.marked, m.disks[w.host].holds) {
			w.wasHeld[k.box] = w.wasHeld[k.box] || state == schema.Active
			w.wasPlainlyHeld[k.box] = w.wasPlainlyHeld[k.box] || state == schema.Active && k.id != "f"
			w.wasReleased[k.box] = w.wasReleased[k.box] || state == schema.Released
		}
	}
}

func (w *witness) is(kinds ...string) bool { return slices.Contains(kinds, w.kind) }

func (w *witness) told(kind, box string) bool { return w.kind == kind && w.box == box }

// wish is the files' entry, if the run is one that may act on it.
func (w *witness) wish(box string) schema.Sandbox {
	if w.files.broken || !w.is("apply", "apply later", "apply saved", "watch") && !w.told("apply selected", box) {
		return schema.Sandbox{}
	}
	return w.files.entries[box]
}

// approved reports whether a saved plan, if the run applies one, showed the action.
func (w *witness) approved(action schema.Action, box string) bool {
	return w.plan == nil || slices.ContainsFunc(w.plan.rows, func(c Change) bool { return c.Action == action && c.Address.Name == box })
}

func (w *witness) saw(box string, like func(drivers.Sandbox) bool) bool {
	return slices.ContainsFunc(w.sightings[box], like)
}

func (w *witness) hear(f fact) {
	w.disturbed = w.disturbed || f.failed
	if f.method == "Resume" {
		w.starting[f.box] = false
	}
	if f.failed {
		return
	}
	w.marked = joined(w.marked, f.holds)
	if f.method == "Markers" {
		w.readings = append(w.readings, f)
	}
	for box, sb := range f.seen {
		w.last[box], w.sightings[box] = sb, append(w.sightings[box], sb)
		if down(sb) || sb.Phase == schema.Paused {
			delete(w.overtaken, box)
		}
	}
}

func down(sb drivers.Sandbox) bool {
	return sb.Phase == schema.Suspended || sb.Phase == schema.Missing || sb.Phase == schema.Failed && sb.Idle
}

func past(entry schema.Sandbox, now time.Time) bool {
	return !entry.ShutdownTime.IsZero() && !entry.ShutdownTime.After(now)
}

// clearOf reports whether the run has just read the marker, and knows of no hold in the
// given states. A watch is many runs in one, so only its last reading binds it.
func (m *model) clearOf(w *witness, f fact, states ...schema.HoldState) bool {
	return slices.ContainsFunc(w.readings, func(reading fact) bool {
		known := joined(reading.holds, m.disks[w.host].holds, declaredIn(w.files, f.box))
		if !w.is("watch") {
			known = joined(known, w.marked)
		}
		return reading.box == f.box && f.at.Sub(reading.at) <= time.Millisecond && !known.any(f.box, states...)
	})
}

// clearOfFreeze reports whether the run has just read the marker, and knows of no Active hold f.
func (m *model) clearOfFreeze(w *witness, f fact) bool {
	return slices.ContainsFunc(w.readings, func(reading fact) bool {
		state, known := joined(w.marked, m.disks[w.host].holds)[holdKey{f.box, "f"}]
		if w.is("watch") {
			state, known = joined(reading.holds, m.disks[w.host].holds)[holdKey{f.box, "f"}]
		}
		fresh := reading.box == f.box && f.at.Sub(reading.at) <= time.Millisecond
		return fresh && (!known || state != schema.Active)
	})
}

func (m *model) judgeCall(w *witness, f fact) {
	disk, wish := m.disks[w.host], w.wish(f.box)
	intends := func(action schema.Action) bool {
		return slices.ContainsFunc(disk.intents, func(e schema.Event) bool { return e.Action == action && e.Address.Name == f.box })
	}
	switch f.method {
	case "Resume":
		w.starting[f.box] = true
		m.require(m.clearOf(w, f, schema.Active) && !declaredIn(w.files, f.box).any(f.box, schema.Active), 1, "a start despite a hold, or with no fresh look for one")
		m.require(m.clearOf(w, f, schema.Active, schema.Released), 3, "a start while a hold is Released")
		entry := w.files.entries[f.box]
		asked := wish.Mode == schema.ModeRunning || w.told("resume", f.box) && entry.Mode != schema.ModeSuspended && !w.files.broken
		m.require(asked && !past(entry, w.began) && w.approved(schema.ActionResume, f.box), 3, "a start that nobody asked for")
		m.require(intends(schema.ActionResume), 5, "a start with no intent on disk")

	case "Suspend", "Freeze":
		delete(w.overtaken, f.box)
		starts := wish.Mode == schema.ModeRunning || w.told("resume", f.box)
		undoes := starts && w.wasReleased[f.box]
		restarts := starts && w.saw(f.box, func(sb drivers.Sandbox) bool { return sb.Phase == schema.Failed })
		asked := w.told("suspend", f.box) || wish.Mode == schema.ModeSuspended || past(wish, f.at)
		m.require(w.wasHeld[f.box] || undoes || restarts || asked, 2, "a stop that neither a recorded hold nor a mode asks for")
		m.require(w.wasHeld[f.box] || undoes || intends(schema.ActionSuspend), 5, "a stop with no intent on disk")
		m.require(f.method == "Freeze" || f.about.Transient == "", 7, "a stop that would destroy the sandbox")
		if f.method == "Suspend" && f.about.Phase == schema.Paused {
			m.require(w.wasPlainlyHeld[f.box] || undoes || m.clearOfFreeze(w, f), 7, "a stop of what a hold has frozen")
		}

	case "Mark":
		w.placed = true
		for k, state := range f.holds {
			m.require(joined(disk.holds, w.marked).has(k, state), 2, "a marker is written before the state")
		}

	case "Delete":
		expires := past(wish, f.at) && wish.ShutdownPolicy == schema.Delete && w.approved(schema.ActionDelete, f.box)
		m.require(w.told("delete", f.box) || expires && m.clearOf(w, f, schema.Active, schema.Released, schema.Closed),
			7, "a delete that nobody asked for, or by expiry of a sandbox that has been held")
		first := slices.IndexFunc(w.sightings[f.box], func(sb drivers.Sandbox) bool { return sb.Phase != schema.Missing })
		m.require(w.is("watch") || first >= 0 && w.sightings[f.box][first].NativeID == f.about.NativeID, 7, "a delete of another sandbox than was planned")
		m.require(intends(schema.ActionDelete), 5, "a delete with no intent on disk")
	}
}

func (m *model) judgeEffect(w *witness, f fact) {
	deleted := f.method == "Delete" && f.seen[f.box].Phase == schema.Missing
	for k, state := range f.before {
		m.require(f.holds.has(k, state) || deleted && m.conditional && k.box == f.box, 2, "a marker shrank")
		if f.failed || k.box != f.box {
			continue
		}
		if f.method == "Resume" && state != schema.Closed && !joined(m.disks[w.host].holds, w.marked).has(k, schema.Closed) {
			m.require(!m.conditional, 1, "a start got past compare-and-swap")
			w.overtaken[f.box] = k
		}
		m.require(!deleted || w.is("delete") || !m.conditional, 7, "an expiry got past compare-and-swap")
	}
}

// judgeWrite lets a hold move only forward, and only as far as the run was told to, or read.
func (m *model) judgeWrite(w *witness, f fact) {
	before := m.disks[w.host].holds
	m.disks[w.host] = f
	for k, state := range before {
		m.require(f.holds.has(k, state), 2, "the state lost a hold")
	}
	for k, state := range f.holds {
		known := joined(before, w.marked)[k]
		declared, inFiles := declaredIn(w.files, k.box)[k]
		allowed := known
		switch {
		case w.files.broken:
		case w.told("release", k.box) && w.hold == k.id && (!inFiles || declared != schema.Active):
			allowed = max(known, schema.Released)
		case (w.told("resume", k.box) || w.told("close", k.box) && w.hold == k.id) && max(known, declared) >= schema.Released:
			allowed = schema.Closed
		case len(w.wish(k.box).Holds) > 0:
			allowed = max(known, declared)
		}
		m.require(state == schema.Active || allowed != schema.Active, 2, "a hold ended with no release that names it")
		m.require(state <= allowed, 3, "a hold was closed with no explicit act")
	}
}

func (m *model) judgeReport(w *witness, f fact) {
	disk := m.disks[w.host]
	for _, c := range f.report.Changes {
		box := c.Address.Name
		if c.Outcome == schema.Done && c.Action == schema.ActionSuspend {
			m.require(w.saw(box, func(sb drivers.Sandbox) bool { return down(sb) || sb.Phase == schema.Paused && *c.To == schema.Paused }), 4, "a stop is done unseen")
		}
		if c.Outcome == schema.Done && c.Hold != nil {
			m.require(disk.holds.has(holdKey{box, c.Hold.ID}, c.Hold.State), 2, "a hold is reported that is not on disk")
		}
		if c.Outcome == "" && c.Action == schema.ActionSuspend && *c.From == schema.Running {
			m.require(c.Effect != "", 7, "a plan does not say what a suspend loses")
		}
	}
	for _, s := range f.report.Sandboxes {
		m.judgeStatus(w, s, f.report)
	}
	if strings.HasPrefix(w.kind, "hold") && f.report.Err() == nil {
		m.require(disk.holds.has(holdKey{w.box, w.hold}, schema.Active), 2, "hold succeeded with nothing on disk")
	}
	if w.is("apply", "apply selected") && f.report.Err() == nil {
		for k, state := range joined(w.diskAtStart.holds, w.marked, disk.holds) {
			stopped := w.saw(k.box, func(sb drivers.Sandbox) bool { return down(sb) || sb.Phase == schema.Paused })
			m.require(state != schema.Active || !w.diskAtStart.holds.has(k, state) || stopped, 4, "apply succeeded and left a held sandbox running")
		}
	}
	for _, k := range w.overtaken {
		closed := joined(disk.holds, w.marked).has(k, schema.Closed)
		m.require(w.disturbed || w.is("watch") || closed, 1, "a start that a hold overtook was left running")
	}
}

func (m *model) judgeStatus(w *witness, s Status, report *Report) {
	box := s.Address.Name
	if !s.StopConfirmed {
		excused := w.is("plan") || s.Frozen || report.Err() != nil
		m.require(!s.Held || excused, 4, "a hold whose stop is not confirmed passes for a success")
		return
	}
	m.require(down(w.last[box]) || w.is("watch") && w.saw(box, down), 4, `"stopped" is said unseen`)
	for _, e := range w.diskAtStart.intents {
		stillOpen := slices.ContainsFunc(m.disks[w.host].intents, func(now schema.Event) bool { return now.Serial == e.Serial })
		m.require(e.Action != schema.ActionResume || e.Address.Name != box || !stillOpen, 4, `"stopped" is said while a resume is open`)
	}
	if strings.HasPrefix(w.kind, "hold") && w.placed && s.Held {
		for _, other := range m.runs {
			released := m.disks[w.host].holds.has(holdKey{box, w.hold}, schema.Released)
			m.require(other.host != w.host || !other.starting[box] || released, 4, `"stopped" is said while this machine is starting it`)
		}
	}
}

// judgeEnd holds the settled world against the files, and all that any source knows.
func (m *model) judgeEnd(f fact) {
	m.require(!f.failed, 6, "it keeps writing")
	for box, sb := range f.seen {
		entry, declared := f.run.files.entries[box], declaredIn(f.run.files, box)
		holds := joined(f.holds, declared)
		for _, host := range f.machines {
			holds = joined(holds, m.disks[host].holds)
			m.require(len(m.disks[host].intents) == 0, 5, "an intent is left open")
		}
		spent, mayFreeze := false, true
		for k, state := range holds {
			if k.box == box && sb.Phase != schema.Missing {
				m.require(f.holds.has(k, state), 6, "a hold did not reach the marker")
				spent = spent || declared.has(k, schema.Active) && declared[k] == schema.Active && state != schema.Active
				mayFreeze = mayFreeze && (state != schema.Active || k.id == "f")
			}
		}
		switch {
		case sb.Phase == schema.Missing:
		case holds.any(box, schema.Active):
			m.require(down(sb) || sb.Phase == schema.Paused && (mayFreeze || sb.Transient != ""), 6, "a held sandbox runs")
			m.require(sb.Revival == "", 6, "a held sandbox could come back by itself")
		case spent:
		case past(entry, f.at) && entry.ShutdownPolicy == schema.Delete && !holds.any(box, schema.Released, schema.Closed):
			m.require(false, 6, "an expired sandbox was not deleted")
		case sb.Transient != "":
		case past(entry, f.at), entry.Mode == schema.ModeSuspended:
			m.require(down(sb), 6, "a sandbox that should be stopped runs")
		case entry.Mode == schema.ModeRunning && !holds.any(box, schema.Released):
			m.require(sb.Phase == schema.Running, 6, "a sandbox that should run does not")
		}
	}
}
