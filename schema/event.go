package schema

import "time"

// Action is one kind of change.
type Action string

// The actions.
const (
	ActionHold    Action = "hold"
	ActionRelease Action = "release"
	ActionClose   Action = "close"
	ActionSuspend Action = "suspend"
	ActionResume  Action = "resume"
	ActionDelete  Action = "delete"
	ActionUpdate  Action = "update" // of a marker or a setting
)

// Outcome is how an action ended.
type Outcome string

// The outcomes.
const (
	Done      Outcome = "done"      // its result was seen
	Open      Outcome = "open"      // begun, and still under way or of unknown result
	Errored   Outcome = "failed"    // it did not have its result, and will not
	Refused   Outcome = "refused"   // a rule forbade it
	Skipped   Outcome = "skipped"   // never begun
	Abandoned Outcome = "abandoned" // begun, and no longer wanted
)

// Origin says who acted, and from where. The caller supplies it, and nothing verifies it.
type Origin struct {
	Actor  string `json:"actor,omitempty"`
	Commit string `json:"commit,omitempty"`
	RunURL string `json:"runUrl,omitempty"`
}

// Event is one entry of the history. While its outcome is [Open] it is an intent.
type Event struct {
	// Serial orders the events of one state. It is 0 for one that was read from a marker.
	Serial int64     `json:"serial,omitempty"`
	Time   time.Time `json:"time,omitzero"`
	// Key is the sandbox's key in the files at the time, if it had one.
	Key      string  `json:"name,omitempty"`
	Address  Address `json:"address"`
	Endpoint string  `json:"endpoint"`
	NativeID string  `json:"nativeId,omitempty"`
	Action   Action  `json:"action"`
	HoldID   string  `json:"holdId,omitempty"`
	Reason   string  `json:"reason,omitempty"`
	Origin
	// Violation marks the stop of a held sandbox that something else had started.
	Violation bool      `json:"violation,omitempty"`
	Outcome   Outcome   `json:"outcome"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	// Phase is what was seen at the end of a transition.
	Phase  Phase  `json:"phase,omitzero"`
	Detail string `json:"detail,omitempty"`
}

// HistoryFilter narrows the history. Fields that are zero do not narrow it.
type HistoryFilter struct {
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
	HoldID       string
}

// Admits reports whether the event passes the filter.
func (f HistoryFilter) Admits(e Event) bool {
	return !e.Time.Before(f.Since) && (f.Until.IsZero() || e.Time.Before(f.Until)) && (f.HoldID == "" || f.HoldID == e.HoldID)
}
