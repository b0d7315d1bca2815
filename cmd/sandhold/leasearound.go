package main

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sandhold/sandhold/internal/base/renewal"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// leasedRun is one run of lease with a COMMAND. It prints only to stderr.
type leasedRun struct {
	*app
	req      reconcile.LeaseRequest
	command  []string
	progress *render.Progress

	operations operations
	load       func(context.Context) schema.Desired
	// report is the report of the latest request for the lease.
	report *reconcile.Report
}

// leaseAround wakes the sandboxes, and renews their leases while the command runs.
func (a *app) leaseAround(cmd *cobra.Command, req reconcile.LeaseRequest, command []string) error {
	switch {
	case len(command) == 0:
		return usageError(cmd, "write the command after --")
	case a.format != asText || slices.Contains(a.files, "-"):
		return usageError(cmd, "COMMAND uses stdin and stdout, so leave out -o and -f -")
	}
	// Redraw no line, because a renewal may start a sandbox while the command is using the terminal.
	r := &leasedRun{app: a, req: req, command: command, progress: render.NewProgress(a.stderr, false)}
	if _, err := exec.LookPath(command[0]); err != nil { // A mistyped command must not wake any sandbox.
		r.end(a.notRun(err))
		return nil
	}
	server, err := a.server(cmd)
	if err != nil {
		return err
	}
	if server != nil {
		r.operations, r.load = server, func(context.Context) schema.Desired { return schema.Desired{} }
		return r.run(cmd.Context())
	}
	space, err := a.openWorkspace(cmd.Context(), reconcile.Config{Progress: r.progress.Change})
	if err != nil {
		return err
	}
	defer space.close()
	defer func() { r.say(space.audit.close()) }()
	defer func() {
		if unsent := space.notifier.flush(); unsent != nil {
			r.say(unsent)
		}
	}()
	r.operations, r.load = space, a.optionalFiles
	return r.run(cmd.Context())
}

func (r *leasedRun) run(ctx context.Context) error {
	lease := renewal.Lease{Ask: r.ask}
	if r.req.For != nil {
		lease.For = *r.req.For
	}
	taken := lease.Take(ctx)
	r.progress.Stop()
	if taken.Err != nil {
		r.conclude(r.report, view{})
		return nil
	}
	r.printer(r.stderr).Problems(r.report.Problems)

	child, err := r.startChild(ctx, r.command)
	if ctx.Err() != nil && child == nil {
		return context.Cause(ctx)
	} else if err != nil {
		r.end(r.notRun(err))
		return nil
	}
	// --timeout applied only to the wake. From here on, the command decides when the run ends.
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		if err := lease.Keep(ctx); err != nil {
			r.printer(r.stderr).Linef("sandhold: %v; %s is left running", err, r.command[0])
		}
	})
	code := child.wait()
	stop()
	renewing.Wait()
	r.progress.Stop()
	r.end(code)
	return nil
}

// ask reads the files anew for each request, because an edit may have forbidden the lease since.
func (r *leasedRun) ask(ctx context.Context) renewal.Answer {
	var answer renewal.Answer
	r.report, answer.Err = r.operations.Lease(ctx, r.load(ctx), r.req)
	if problem, ok := errors.AsType[*reconcile.Problem](answer.Err); ok {
		answer.Code = string(problem.Code)
	}
	for _, s := range r.report.Sandboxes {
		answer.IdleAfterSeconds = append(answer.IdleAfterSeconds, s.IdleAfterSeconds)
	}
	return answer
}

// say reports an error that does not change the exit code.
func (r *leasedRun) say(err error) { r.printer(r.stderr).Problems(reconcile.Failed(err).Problems) }

func (r *leasedRun) end(code int) { r.concluded.Do(func() { r.code = code }) }
