package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Phase is what an engine shows a sandbox to be doing.
type Phase uint8

// The phases. The zero value is Unknown, which never counts as stopped.
const (
	Unknown   Phase = iota // the engine did not say
	Starting               // asked to run, not ready yet
	Running                // ready
	Stopping               // asked to stop, and something still runs
	Paused                 // frozen with its memory
	Suspended              // nothing runs; identity and storage remain
	Expired                // stopped by the engine's own shutdown time
	Failed                 // cannot run again without a suspend first
	Deleting               // being removed
	Missing                // the engine says that there is no such sandbox
)

var phaseNames = []string{
	"Unknown", "Starting", "Running", "Stopping", "Paused", "Suspended", "Expired", "Failed", "Deleting", "Missing",
}

func (p Phase) String() string { return nameOf(phaseNames, p) }

// MarshalText implements [encoding.TextMarshaler].
func (p Phase) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Phase) UnmarshalText(text []byte) error { return parseName(phaseNames, string(text), p) }

// Condition is a detail that an engine reports beside the phase.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"` // True, False or Unknown
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

func nameOf[T ~uint8](names []string, value T) string {
	if int(value) < len(names) {
		return names[value]
	}
	return fmt.Sprintf("%T(%d)", value, uint8(value))
}

func parseName[T ~uint8](names []string, name string, into *T) error {
	i := slices.Index(names, name)
	if i < 0 {
		return fmt.Errorf("%q is not one of %s", name, strings.Join(names, ", "))
	}
	*into = T(i)
	return nil
}
