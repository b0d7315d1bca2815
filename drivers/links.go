package drivers

import "context"

// Linker is a driver whose sandboxes can depend on each other.
type Linker interface {
	// Links returns every link that begins at one of the given sandboxes, and every link
	// through which a stop of one would cause a Loss to a sandbox that is not stopped. If
	// the back end follows a chain of links when it starts or stops a sandbox, the rest of that
	// chain is returned too. Each end is a full and fresh observation, as Inspect gives it.
	Links(ctx context.Context, of []Sandbox) ([]Link, error)
}

// NeedLister is a [Linker] that can find what sandboxes need far more cheaply than who needs them.
type NeedLister interface {
	// Needs is Links, but may leave out the links that do not begin at one of the given
	// sandboxes or at one that the back end would start with them.
	Needs(ctx context.Context, of []Sandbox) ([]Link, error)
}

// Link says that one sandbox needs another.
type Link struct {
	// Dependent needs Needed. Needed is Missing if it no longer exists.
	Dependent, Needed Sandbox
	// Cause names what ties them together, such as "--requires" or "depends_on".
	Cause string
	// Starts is set if the back end starts Needed by itself when it starts Dependent.
	Starts bool
	// Loss is what happens to a running Dependent when Needed stops.
	Loss Loss
	// Awaits is what Needed must have reached before Dependent is started.
	Awaits Milestone
}

// Loss is what a sandbox suffers when one that it needs stops.
type Loss uint8

// The losses, from the mildest.
const (
	LossNone   Loss = iota // the back end leaves it alone
	LossCutOff             // it runs on without what it shared, such as its network
	LossKilled             // its processes end
)

// Milestone is a point in a sandbox's run that others may wait for.
type Milestone uint8

// The milestones.
const (
	MilestoneStarted   Milestone = iota // it is Running
	MilestoneHealthy                    // it is Running, and its health check passes
	MilestoneCompleted                  // it has run and exited with status 0
)

// Health is the result of a sandbox's own health check.
type Health uint8

// The results of a health check.
const (
	HealthUnchecked Health = iota // it has no health check, or is not running
	HealthPending                 // the check has no result yet
	HealthPassing
	HealthFailing
)
