package drivertest

import (
	"context"
	"errors"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// WithGuard installs a guard, and returns f as a driver that is also a [drivers.Guarder]. While the guard is
// installed, Resume refuses a sandbox whose marker has an Active hold. The guard does not apply to
// [Fake.Change].
//
// As on Podman, verifying the guard is a write. The call "VerifyGuard" reads whether a guard is installed. If
// so, the call "Probe" creates and removes a sandbox, and watchers are told of that.
func (f *Fake) WithGuard() drivers.Driver {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.guarded = true
	return guardedFake{f}
}

type guardedFake struct{ *Fake }

// veto is the guard's answer to a start.
func (f *Fake) veto(sb drivers.Sandbox) error {
	if !f.guarded {
		return nil
	}
	refusal := ledger.Veto("fake", sb, f.markers[f.home(sb.Ref)])
	if refusal == "" {
		return nil
	}
	return drivers.NoEffect(errors.New(refusal))
}

func (g guardedFake) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	installed, err := reply(ctx, g.Fake, "VerifyGuard", drivers.Ref{}, func() bool { return g.guarded })
	if err != nil {
		return drivers.GuardStatus{}, err
	}
	if !installed {
		return drivers.GuardStatus{Detail: "no guard is installed"}, nil
	}
	probe := drivers.Sandbox{Ref: drivers.Ref{Name: "sandhold-probe"}, Phase: schema.Suspended}
	err = g.call(ctx, "Probe", probe.Ref, func() error {
		made := g.add(probe)
		g.remove(made)
		g.announce(made.Ref)
		return nil
	})
	if err != nil {
		return drivers.GuardStatus{}, err
	}
	return drivers.GuardStatus{Verified: true, RefusesThaw: true, Detail: "the guard refused a probe"}, nil
}

func (g guardedFake) GuardFiles(opts drivers.GuardOptions) ([]drivers.GuardFile, error) {
	return []drivers.GuardFile{{Path: "memory", Content: opts.Executable}}, nil
}

func (g guardedFake) PlanInstall(ctx context.Context, opts drivers.GuardOptions) ([]drivers.GuardStep, error) {
	if opts.ProtectStorage {
		return nil, errors.New("the fake's guard cannot protect storage")
	}
	return g.plan(ctx, "Install", true)
}

func (g guardedFake) PlanUninstall(ctx context.Context, _ drivers.GuardOptions) ([]drivers.GuardStep, error) {
	return g.plan(ctx, "Uninstall", false)
}

func (g guardedFake) plan(ctx context.Context, method string, wanted bool) ([]drivers.GuardStep, error) {
	installed, err := reply(ctx, g.Fake, "Plan"+method, drivers.Ref{}, func() bool { return g.guarded })
	if err != nil || installed == wanted {
		return nil, err
	}
	do := func(ctx context.Context) error {
		return g.call(ctx, method, drivers.Ref{}, func() error {
			g.guarded = wanted
			return nil
		})
	}
	return []drivers.GuardStep{{Summary: method + " the guard", Do: do}}, nil
}
