package drivers

import "context"

// Guarder is a driver whose engine can itself refuse to start a held sandbox. A guard reads only markers, so
// it works no matter which machine placed the hold.
type Guarder interface {
	// GuardFiles returns what an installed guard consists of, without contacting the engine.
	GuardFiles(opts GuardOptions) ([]GuardFile, error)
	// PlanInstall returns the steps that are still needed to install the guard. It changes nothing.
	PlanInstall(ctx context.Context, opts GuardOptions) ([]GuardStep, error)
	// PlanUninstall returns the steps that remove the guard. It works while the guard is down.
	PlanUninstall(ctx context.Context, opts GuardOptions) ([]GuardStep, error)
	// VerifyGuard finds out whether the guard is in force. It must make the engine consult the guard, because
	// finding the guard's files proves nothing. It starts no sandbox and leaves nothing behind.
	VerifyGuard(ctx context.Context) (GuardStatus, error)
}

// GuardOptions says how a guard is to be installed.
type GuardOptions struct {
	// Executable is the absolute path by which the engine runs sandhold.
	Executable string
	// ConfigDir is the engine's configuration folder. Empty means its usual one.
	ConfigDir string
	// ProtectStorage makes the guard also refuse to remove a held sandbox, other than by [Driver.Delete]. If
	// the engine cannot do that, PlanInstall fails.
	ProtectStorage bool
}

// GuardFile is one file or manifest of a guard.
type GuardFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Note says what else configuration management has to do, such as reloading a daemon.
	Note string `json:"note,omitempty"`
}

// GuardStep is one change to an engine's configuration.
type GuardStep struct {
	Summary string
	Do      func(ctx context.Context) error
}

// GuardStatus is the outcome of verifying a guard.
type GuardStatus struct {
	Verified        bool `json:"verified"`
	ProtectsStorage bool `json:"protectsStorage"`
	// RefusesThaw is set if the guard also refuses to thaw a frozen sandbox.
	RefusesThaw bool `json:"refusesThaw"`
	// Detail says how it was verified, or why it could not be.
	Detail string `json:"detail"`
}
