package schema

import "time"

// The shortest and the longest that a lease may be, and so an idleAfter too.
const (
	MinLease = time.Second
	MaxLease = 7 * 24 * time.Hour
)

// Lease says that a sandbox is in use, and should be kept Running until a time.
type Lease struct {
	Until time.Time `json:"until"`
	// Holder and Reason are those of the request that set Until.
	Holder string `json:"holder,omitempty"`
	Reason string `json:"reason,omitempty"`
}
