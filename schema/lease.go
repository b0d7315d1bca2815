package schema

import "time"

// The shortest and the longest length of a lease. The same limits apply to idleAfter.
const (
	MinLease = time.Second
	MaxLease = 7 * 24 * time.Hour
)

// Lease says that a sandbox is in use, and should be kept Running until a time.
type Lease struct {
	Until time.Time `json:"until"`
	// Holder and Reason come from the request that set Until.
	Holder string `json:"holder,omitempty"`
	Reason string `json:"reason,omitempty"`
}
