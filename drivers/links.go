package drivers

import "context"

// Linker is a driver whose sandboxes can depend on each other.
type Linker interface {
	// Links returns every link whose Dependent is one of the given sandboxes. It also returns every link
	// through which stopping one of them would cause a Loss to a sandbox that is not stopped. If the engine
	// follows a chain of links when it starts or stops a sandbox, Links returns the rest of that chain too.
	// Both ends of a link are full and fresh observations, as Inspect gives them.
	Links(ctx context.Context, of []Sandbox) ([]Link, error)
}

// NeedLister is a [Linker] for which it is much cheaper to find what a sandbox needs than to find which
// sandboxes need it.
type NeedLister interface {
	// Needs is like Links, but has to return a link only if its Dependent is one of the given sandboxes, or a
	// sandbox that the engine would start with them.
	Needs(ctx context.Context, of []Sandbox) ([]Link, error)
}

// Link says that one sandbox needs another.
type Link struct {
	// Dependent needs Needed. Needed is Missing if it no longer exists.
	Dependent, Needed Sandbox
	// Cause names what ties them together, such as "--requires" or "depends_on".
	Cause string
	// Starts is set if the engine starts Needed by itself when it starts Dependent.
	Starts bool
	// Loss is what happens to a running Dependent when Needed stops.
	Loss Loss
	// Awaits is what Needed must have reached before Dependent is started.
	Awaits Milestone
}

// Loss is what happens to a sandbox when a sandbox that it needs stops.
type Loss uint8

// The losses, mildest first.
const (
	LossNone   Loss = iota // the engine leaves it alone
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
