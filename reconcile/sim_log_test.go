package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// fact is one entry of a simulation's log, which is all that the model sees.
type fact struct {
	at   time.Time
	kind factKind
	run  *simRun
	// method and box say which call it is, and about is the observation that it was made on.
	method, box string
	about       drivers.Sandbox
	failed      bool

	seen map[string]drivers.Sandbox
	// holds are those that a call carries, the markers once it has landed, or a whole state.
	holds, before holdStates
	intents       []schema.Event
	report        *Report
	machines      []*machine
}

type factKind string

const (
	began     factKind = "began"
	requested factKind = "asks"
	landed    factKind = "landed"
	answered  factKind = "hears"
	wrote     factKind = "wrote"
	reported  factKind = "reports"
	ended     factKind = "ended"
	befell    factKind = "befell"
	settled   factKind = "settled" // failed if the last round still wrote
)

// simRun is one command on one machine.
type simRun struct {
	move
	serial int
	host   *machine
	files  checkout
	plan   *planFile
	began  time.Time
}

func (f fact) writes() bool {
	return f.kind == wrote || f.kind == requested && changesBackEnd(f.method)
}

func (f fact) String() string {
	words := []any{f.at.UTC().Format("04:05.0000")}
	if f.run != nil && f.run.host != nil {
		words = append(words, fmt.Sprintf("%s #%d %s:", f.run.host.name, f.run.serial, f.run.kind))
	}
	words = append(words, f.kind, f.method, f.box)
	if f.kind == began {
		words = append(words, f.run.box, f.run.hold, "broken:", f.run.files.broken)
		for _, e := range f.run.files.desired().Sandboxes {
			words = append(words, "|", e.Key, e.Mode, e.ShutdownPolicy, declaredIn(f.run.files, e.Key))
		}
	}
	if f.failed {
		words = append(words, "FAILED")
	}
	for _, name := range slices.Sorted(maps.Keys(f.seen)) {
		words = append(words, name, f.seen[name].NativeID, f.seen[name].Phase)
	}
	if len(f.holds) > 0 {
		words = append(words, f.holds)
	}
	for _, e := range f.intents {
		words = append(words, "intent:", e.Action, e.Address.Name)
	}
	if f.report != nil {
		for _, c := range f.report.Changes {
			words = append(words, "|", c.Action, c.Address.Name, c.Outcome)
		}
		words = append(words, "|", f.report.Err())
	}
	return strings.Join(strings.Fields(fmt.Sprintln(words...)), " ")
}

type holdKey struct{ box, id string }

// holdStates is how far each hold has come, as one source has it.
type holdStates map[holdKey]schema.HoldState

func statesOf(records []schema.Record) holdStates {
	states := holdStates{}
	for _, r := range records {
		k := holdKey{r.Name, r.ID}
		states[k] = max(states[k], r.State)
	}
	return states
}

// joined lets the furthest state win.
func joined(sources ...holdStates) holdStates {
	states := holdStates{}
	for _, source := range sources {
		for k, state := range source {
			states[k] = max(states[k], state)
		}
	}
	return states
}

// any reports whether the sandbox has a hold in one of the states.
func (h holdStates) any(box string, states ...schema.HoldState) bool {
	for k, state := range h {
		if k.box == box && slices.Contains(states, state) {
			return true
		}
	}
	return false
}

// has reports whether the hold is there, and has come at least so far.
func (h holdStates) has(k holdKey, state schema.HoldState) bool {
	got, ok := h[k]
	return ok && got >= state
}

func declaredIn(files checkout, box string) holdStates {
	states := holdStates{}
	for _, h := range files.entries[box].Holds {
		states[holdKey{box, h.ID}] = h.State
	}
	return states
}
