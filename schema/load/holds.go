package load

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/schema"
)

type holdDraft struct {
	schema.DeclaredHold
	bad bool
}

// hold reads one hold. Unlike a sandbox, a hold is never joined from parts in several files, so that one file
// cannot quietly change another file's hold.
func (d *decoder) hold(s *sandboxDraft, entry field) {
	hold := d.parseHold(entry)
	earlier, repeated := s.holds[entry.Key]
	switch {
	case !repeated:
		if s.holds == nil {
			s.holds = map[string]*holdDraft{}
		}
		s.holds[entry.Key] = hold
		return
	case hold.Hold == earlier.Hold && filepath.Ext(hold.At.File) == ".cue" && filepath.Ext(earlier.At.File) == ".cue":
		return // Two CUE packages have inherited or imported the same hold.
	case !entry.Repeat:
		d.errorf(hold.At, "hold %.80s is also declared at %s: keep one, and change its state there", entry.Key, earlier.At)
	}
	// If two declarations disagree, keep the earlier stage, so that a mistake releases nothing.
	if hold.State < earlier.State {
		s.holds[entry.Key] = hold
	}
}

func (d *decoder) parseHold(entry field) *holdDraft {
	if err := (schema.Hold{ID: entry.Key}).Validate(); err != nil {
		d.errorf(entry.At, "%v", err)
		return &holdDraft{DeclaredHold: schema.DeclaredHold{At: entry.At}, bad: true}
	}
	var reason, actor setting[string]
	var state setting[schema.HoldState]
	var fields []field
	ok := true
	if entry.Value.Kind != null {
		fields, ok = d.record(entry, holdFields)
	}
	for _, f := range fields {
		switch f.Key {
		case "reason":
			set(d, &reason, f, holdText(func(s string) schema.Hold { return schema.Hold{ID: entry.Key, Reason: s} }))
		case "actor":
			set(d, &actor, f, holdText(func(s string) schema.Hold { return schema.Hold{ID: entry.Key, Actor: s} }))
		case "state":
			set(d, &state, f, holdState)
		}
	}
	hold := &holdDraft{bad: !ok || reason.bad || actor.bad || state.bad}
	hold.Hold = schema.Hold{ID: entry.Key, State: state.value, Reason: reason.value, Actor: actor.value}
	hold.At = entry.At
	if hold.State != schema.Active && state.at.File != entry.At.File {
		hold.At = state.at // In CUE, a release is declared in the file that sets the state.
	}
	if !hold.bad && hold.State == schema.Active && !reason.given {
		hold.bad = true
		d.errorf(entry.At, `hold %s is Active and has no reason: add "reason: ..."`, entry.Key)
	}
	return hold
}

// holdText returns a parser for one text field of a hold. It validates the text in the hold that place builds
// around it.
func holdText(place func(string) schema.Hold) func(*node) (string, error) {
	return func(n *node) (string, error) {
		s, err := anyText(n)
		if err != nil {
			return "", err
		}
		if strings.TrimSpace(s) == "" {
			return "", errors.New("is empty: give it a value")
		}
		s = strings.TrimRight(s, "\n") // YAML's > and | end with one
		return s, place(s).Validate()
	}
}

func holdState(n *node) (state schema.HoldState, err error) {
	s, err := oneOf(n, schema.Active.String(), schema.Released.String(), schema.Closed.String())
	if err == nil {
		err = state.UnmarshalText([]byte(s))
	}
	return state, err
}

func (d *decoder) resolveHolds(s *sandboxDraft) (holds []schema.DeclaredHold) {
	if len(s.holds) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(s.holds)) {
		if hold := s.holds[id]; !hold.bad {
			holds = append(holds, hold.DeclaredHold)
		}
	}
	return holds
}
