package drivers

import "context"

// Guarder is a driver whose back end can itself refuse to start a held sandbox.
// A guard reads markers only, so it works whichever machine placed the hold.
type Guarder interface {
	// GuardFiles returns what an installed guard consists of, without contacting the back end.
	GuardFiles(opts GuardOptions) ([]GuardFile, error)
	// PlanInstall returns the steps still needed to install the guard, and takes none.
	PlanInstall(ctx context.Context, opts GuardOptions) ([]GuardStep, error)
	// PlanUninstall does the same for removing it, and works while the guard is down.
	PlanUninstall(ctx context.Context, opts GuardOptions) ([]GuardStep, error)
	// VerifyGuard finds out whether the guard is in force by making the back end consult
	// it. Finding its files proves nothing. It starts no sandbox and leaves nothing behind.
	VerifyGuard(ctx context.Context) (GuardStatus, error)
}

// GuardOptions says how a guard is to be installed.
type GuardOptions struct {
	// Executable is the absolute path by which the back end runs sandhold.
	Executable string
	// ConfigDir is the engine's configuration folder. Empty means its usual one.
	ConfigDir string
	// ProtectStorage also refuses removing a held sandbox, other than by [Driver.Delete].
	// A back end that cannot do so fails the plan.
	ProtectStorage bool
}

// GuardFile is one file or manifest of a guard.
type GuardFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Note says what else configuration management has to do, such as reloading a daemon.
	Note string `json:"note,omitempty"`
}

// GuardStep is one change to a back end's configuration.
type GuardStep struct {
	Summary string
	Do      func(ctx context.Context) error
}

// GuardStatus is the outcome of verifying a guard.
type GuardStatus struct {
	Verified        bool `json:"verified"`
	ProtectsStorage bool `json:"protectsStorage"`
	// RefusesThaw is set if the guard also keeps a Paused sandbox from running on.
	RefusesThaw bool `json:"refusesThaw"`
	// Detail says how it was verified, or why it could not be.
	Detail string `json:"detail"`
}
