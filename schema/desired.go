// Package schema is the vocabulary that the rest of sandhold shares: targets,
// sandboxes, addresses, phases and holds. It needs no module but the standard library.
package schema

import (
	"fmt"
	"time"

	"github.com/sandhold/sandhold/internal/base/kinds"
)

// Desired is what a set of files declares. The zero value stands for no files.
type Desired struct {
	// Targets holds the declared targets by name. See [Desired.Target] for the defaults.
	Targets map[string]Target
	// Sandboxes is sorted by key.
	Sandboxes []Sandbox
	// Err reports everything that is wrong with the files. If it is set, the other fields have only what
	// could be read. That is enough to find a sandbox, but must never be a reason to start one.
	Err error
	// Warnings are about things in the files that are valid, but probably not what was meant.
	Warnings []FileError
}

// Target returns the named target. Each driver's name is a target by default.
func (d Desired) Target(name string) (Target, bool) {
	if t, ok := d.Targets[name]; ok {
		return t, true
	}
	if _, ok := kinds.Find(name); ok {
		return Target{Driver: Driver(name)}, true
	}
	return Target{}, false
}

// Driver names a kind of engine.
type Driver string

// The built-in drivers.
const (
	Process    Driver = "process"
	Docker     Driver = "docker"
	Podman     Driver = "podman"
	Kubernetes Driver = "kubernetes"
	Libvirt    Driver = "libvirt"
)

// Target says how to reach one engine. Empty fields follow that ecosystem's defaults.
type Target struct {
	Driver    Driver `json:"driver"`
	Host      string `json:"host,omitempty"`
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Sandbox is one entry of the files. If several files have parts of the entry, they are joined.
type Sandbox struct {
	Key string
	// Address has only a Target when Match is set.
	Address Address
	// Match is set when the entry stands for whichever sandboxes match at each run.
	Match *Match
	// Mode is empty if the sandbox follows Schedule, or if sandhold is not to manage its mode.
	Mode     Mode
	Schedule *Schedule
	// IdleAfter, unless zero, stops a sandbox that has no lease once it has run for that long.
	IdleAfter time.Duration
	// GracePeriod is nil if the engine's own grace period applies.
	GracePeriod *time.Duration
	// ShutdownTime is zero when the sandbox does not expire.
	ShutdownTime time.Time
	// MaxAge, unless zero, gives each sandbox a shutdown time that long after its creation.
	MaxAge time.Duration
	// DeleteAfterSuspended, unless zero, deletes a sandbox that has been stopped for that long.
	DeleteAfterSuspended time.Duration
	// ShutdownPolicy is empty when undeclared, which acts as [Retain].
	ShutdownPolicy ShutdownPolicy
	// HoldOnAlert lets an alert place a hold on the sandbox.
	HoldOnAlert bool
	Labels      map[string]string
	// Holds is sorted by ID.
	Holds []DeclaredHold

	// Command and Workdir describe a sandbox of the process driver. Workdir is absolute.
	Command []string
	Workdir string

	// At is where the key first appears, and ModeAt where the mode or the schedule is set.
	At, ModeAt Position
}

// Expired reports whether the shutdown time has come.
func (s Sandbox) Expired(now time.Time) bool {
	return !s.ShutdownTime.IsZero() && !now.Before(s.ShutdownTime)
}

// ShutdownTimeOf returns when a sandbox that was created at the given time expires: the earlier of
// ShutdownTime and the end of MaxAge. If created is zero, meaning unknown, MaxAge does not apply.
func (s Sandbox) ShutdownTimeOf(created time.Time) time.Time {
	if s.MaxAge == 0 || created.IsZero() {
		return s.ShutdownTime
	}
	aged := created.Add(s.MaxAge).Truncate(time.Second).UTC()
	if s.ShutdownTime.IsZero() || aged.Before(s.ShutdownTime) {
		return aged
	}
	return s.ShutdownTime
}

// DeclaredHold is a hold as a file states it.
type DeclaredHold struct {
	Hold
	At Position
}

// Mode is what a sandbox is meant to be doing. What it is seen doing is its [Phase].
type Mode string

// The modes.
const (
	ModeRunning   Mode = "Running"
	ModeSuspended Mode = "Suspended"
)

// ShutdownPolicy says what becomes of a sandbox at its shutdown time.
type ShutdownPolicy string

// The shutdown policies.
const (
	Retain ShutdownPolicy = "Retain"
	Delete ShutdownPolicy = "Delete"
)

// Position is a place in a file. Line is 0 when only the file is known.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// FileError is one thing wrong with a file.
type FileError struct {
	At      Position
	Message string
}

func (e *FileError) Error() string {
	if e.At.File == "" {
		return e.Message
	}
	return e.At.String() + ": " + e.Message
}
