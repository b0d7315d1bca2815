package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/schema/load"
	"github.com/sandhold/sandhold/state"
)

// open returns a Reconciler over an engine in memory, where "research" is running. For a
// real one, Open would return docker.Open(target, os.Getenv) or the like.
func open(ctx context.Context) (r *reconcile.Reconciler, cleanUp func()) {
	dir, err := os.MkdirTemp("", "sandhold")
	if err != nil {
		log.Fatal(err)
	}
	store, err := state.Open(ctx, filepath.Join(dir, "state.db"))
	if err != nil {
		log.Fatal(err)
	}
	backEnd := &drivertest.Fake{}
	backEnd.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "research"}, Phase: schema.Running})
	r = reconcile.New(reconcile.Config{
		Store:  store,
		Open:   func(schema.Target) (drivers.Driver, error) { return backEnd, nil },
		Origin: schema.Origin{Actor: "portal"},
	})
	return r, func() { _ = errors.Join(r.Close(), store.Close(), os.RemoveAll(dir)) }
}

func ExampleReconciler_Plan() {
	ctx := context.Background()
	r, cleanUp := open(ctx)
	defer cleanUp()

	desired := load.Files(ctx, load.Options{
		Paths: []string{"-"},
		Stdin: strings.NewReader("sandboxes: {research: {target: docker, mode: Suspended}}"),
	})
	plan, err := r.Plan(ctx, desired, reconcile.Options{})
	fmt.Println(plan.Changes[0].Action, plan.Changes[0].Address, err)

	report, err := r.Apply(ctx, plan)
	fmt.Println(report.Changes[0].Outcome, err)
	// Output:
	// suspend docker/research <nil>
	// done <nil>
}

func ExampleReconciler_Hold() {
	ctx := context.Background()
	r, cleanUp := open(ctx)
	defer cleanUp()

	var noFiles schema.Desired
	research := reconcile.Scope{Names: []string{"docker/research"}}
	report, _ := r.Hold(ctx, noFiles, reconcile.HoldRequest{Scope: research, ID: "INC-1", Reason: "leaking"})
	fmt.Println("stop confirmed:", report.Sandboxes[0].StopConfirmed)

	_, err := r.Resume(ctx, noFiles, reconcile.ResumeRequest{Scope: research})
	if problem, ok := errors.AsType[*reconcile.Problem](err); ok {
		fmt.Println("resume:", problem.Code, problem.HoldID)
	}

	report, _ = r.Release(ctx, noFiles, reconcile.ReleaseRequest{Scope: research, ID: "INC-1"})
	fmt.Println("after the release:", report.Sandboxes[0].Phase)
	report, _ = r.Resume(ctx, noFiles, reconcile.ResumeRequest{Scope: research})
	fmt.Println("after the resume:", report.Sandboxes[0].Phase)
	// Output:
	// stop confirmed: true
	// resume: HELD INC-1
	// after the release: Suspended
	// after the resume: Running
}
