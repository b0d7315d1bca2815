// Package report has the plain results of package reconcile, which offers the same types
// under its own name.
package report

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// Report is the plain result of an operation. Text, JSON and Markdown all render it.
type Report struct {
	// Changes is what would be done or, once they have outcomes, what was.
	Changes []Change `json:"changes"`
	// Sandboxes are those that the operation named or, for a plan or an apply, those
	// with a hold that is Active or Released.
	Sandboxes []Status  `json:"sandboxes"`
	Problems  []Problem `json:"problems"`
	// Unchanged counts the sandboxes that were seen, are not held and need nothing.
	Unchanged int `json:"unchanged"`
	// Due is what a plan foresees of lifetimes, leases and idleness, soonest first.
	Due []Due `json:"due,omitempty"`
	// Searched says where a status, an import or a command without names has looked.
	Searched []Search `json:"searched,omitempty"`
	// Evidence is what a hold saves before its stops, or what a bundle has.
	Evidence []Evidence `json:"evidence,omitempty"`
}

// Change is one action on one sandbox.
type Change struct {
	// Name is the key in the files or, failing one of its own, the address.
	Name     string         `json:"name"`
	Address  schema.Address `json:"address"`
	NativeID string         `json:"nativeId,omitempty"`
	Action   schema.Action  `json:"action"`
	Reason   string         `json:"reason"`
	// From and To are set for a suspend, a resume or a delete.
	From *schema.Phase `json:"from,omitempty"`
	To   *schema.Phase `json:"to,omitempty"`
	// Effect says what survives, or what is destroyed.
	Effect string `json:"effect,omitempty"`
	// Command is what a resume of a process runs, or an update stores, quoted as for a shell.
	// It may have secrets in it, so it is in neither the history nor the rows of a saved plan.
	Command string `json:"command,omitempty"`
	// Hold is the hold as a hold, release or close leaves it.
	Hold *schema.Hold `json:"hold,omitempty"`
	// Enforces marks what is done to keep a held sandbox down.
	Enforces bool `json:"enforces,omitempty"`
	// Violation marks the stop of a held sandbox that something else had started.
	Violation bool           `json:"violation,omitempty"`
	Outcome   schema.Outcome `json:"outcome,omitempty"`
}

// Status is what is wanted of one sandbox and what was seen of it.
type Status struct {
	Name    string         `json:"name"`
	Address schema.Address `json:"address"`
	// Key is set when the files name the sandbox outright, and Groups are the keys that match it.
	Key      string   `json:"key,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Endpoint string   `json:"endpoint"`
	NativeID string   `json:"nativeId,omitempty"`

	// Mode is what the files declare, or their schedule gives. Wanted is the phase that
	// follows once holds and expiry are counted, and nil if the sandbox is left alone.
	Mode         schema.Mode   `json:"mode"`
	Wanted       *schema.Phase `json:"wanted,omitempty"`
	ShutdownTime time.Time     `json:"shutdownTime,omitzero"`
	// DeleteTime is when deleteAfterSuspended removes the sandbox if it stays stopped.
	DeleteTime time.Time `json:"deleteTime,omitzero"`
	// NextChange is when the schedule next changes the mode, unless a hold or expiry overrides that.
	NextChange time.Time `json:"nextChange,omitzero"`
	// Lease is set while the sandbox has a live one.
	Lease *schema.Lease `json:"lease,omitempty"`
	// IdleAfterSeconds is its idleAfter, and so the length of a lease that states none.
	IdleAfterSeconds float64 `json:"idleAfterSeconds,omitempty"`
	// SuspendTime is when a sandbox with a lease or an idleAfter is suspended, unless a lease is taken or renewed.
	SuspendTime time.Time `json:"suspendTime,omitzero"`

	Phase      schema.Phase       `json:"phase"`
	Detail     string             `json:"detail,omitempty"`
	Conditions []schema.Condition `json:"conditions"`
	Images     []string           `json:"images,omitempty"`
	Storage    []string           `json:"storage,omitempty"`
	// Intents are the transitions that were begun and not seen to end.
	Intents []Intent `json:"intents,omitempty"`

	Held bool `json:"held"`
	// StopConfirmed means seen stopped, with no start under way. Frozen is not stopped.
	StopConfirmed bool `json:"stopConfirmed"`
	Frozen        bool `json:"frozen"`
	// MarkerConfirmed means that the engine's marker was seen to have every hold.
	MarkerConfirmed bool `json:"markerConfirmed"`
	// Enforcement is empty in a plan or an apply, which do not verify guards.
	Enforcement Enforcement `json:"enforcement,omitempty"`
	Holds       []Hold      `json:"holds"`
	// Gone are sandboxes that an Active hold used to bind, and that have been removed or
	// replaced. The other fields describe whatever has the name now.
	Gone []Gone `json:"gone,omitempty"`
}

// Gone is a held sandbox that no longer exists.
type Gone struct {
	HoldID   string `json:"holdId"`
	NativeID string `json:"nativeId"`
	// Image is empty if it was not recorded.
	Image string `json:"image,omitempty"`
}

// Contained reports whether the sandbox was seen stopped, or frozen as all its Active holds ask.
func (s Status) Contained() bool {
	return s.StopConfirmed || s.Frozen && !slices.ContainsFunc(s.Holds, func(h Hold) bool { return h.State == schema.Active && !h.Freeze })
}

// Intent is a transition that is open.
type Intent struct {
	Action schema.Action `json:"action"`
	Since  time.Time     `json:"since"`
	Actor  string        `json:"actor,omitempty"`
}

// Hold is a hold on one sandbox.
type Hold struct {
	schema.Hold
	// DeclaredAt is the file and line that state it, if any do.
	DeclaredAt string `json:"declaredAt,omitempty"`
}

// Enforcement says how a hold binds other clients.
type Enforcement string

// The kinds of enforcement.
const (
	Detected  Enforcement = "detected"  // a start is undone by the next apply or watch
	Prevented Enforcement = "prevented" // a guard was verified, and has the marker to read
)

// Err joins the problems that are not warnings. Each is a *[Problem].
func (r *Report) Err() error {
	var errs []error
	for i, p := range r.Problems {
		if p.Severity != Warning {
			errs = append(errs, &r.Problems[i])
		}
	}
	return errors.Join(errs...)
}

// Merge joins reports: changes that concern holds first, then by name. The rows of one
// sandbox stay together and in order.
func Merge(parts ...*Report) *Report {
	all := &Report{Changes: []Change{}, Sandboxes: []Status{}, Problems: []Problem{}}
	for _, part := range parts {
		all.Changes = append(all.Changes, part.Changes...)
		all.Sandboxes = append(all.Sandboxes, part.Sandboxes...)
		all.Problems = append(all.Problems, part.Problems...)
		all.Unchanged += part.Unchanged
		all.Due = append(all.Due, part.Due...)
		all.Searched = append(all.Searched, part.Searched...)
		all.Evidence = append(all.Evidence, part.Evidence...)
	}
	urgency := map[string]int{}
	for _, c := range all.Changes {
		if c.Hold != nil || c.Enforces {
			urgency[c.Name] = -1
		}
	}
	slices.SortStableFunc(all.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(urgency[a.Name], urgency[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(all.Due, func(a, b Due) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Name, b.Name)) })
	slices.SortStableFunc(all.Sandboxes, func(a, b Status) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(all.Problems, func(a, b Problem) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(all.Evidence, func(a, b Evidence) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
