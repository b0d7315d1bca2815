// Command sandhold keeps agent sandboxes in their declared mode, and held ones down.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// After a signal or a timeout, a command gets exitPatience to finish. If it does not, it gets lastWords to
// print an error. Together they stay under 5 s.
const (
	exitPatience = 4 * time.Second
	lastWords    = 500 * time.Millisecond
)

func main() { os.Exit(run(os.Args[1:], thisProcess())) }

// world is all that a command takes from its process.
type world struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	now            func() time.Time
	open           func(schema.Target, func(string) string) (drivers.Driver, error)
}

func thisProcess() world {
	return world{os.Stdin, os.Stdout, os.Stderr, os.Getenv, time.Now, openDriver}
}

// backend is what a driver's package offers the command line.
type backend struct {
	open func(target schema.Target, getenv func(string) string) (drivers.Driver, error)
	// runGuard is nil if the engine's guard does not run sandhold.
	runGuard func(ctx context.Context, args []string, stdin io.Reader, getenv func(string) string) error
}

func openDriver(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	b, ok := backends[string(target.Driver)]
	if !ok {
		return nil, errors.New("the files declare this target with an error; run sandhold validate")
	}
	return b.open(target, getenv)
}

// run returns the exit code.
func run(args []string, w world) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	// Catch SIGPIPE. If a reader such as head goes away, a hold must still stop its sandbox.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{world: w, cancel: cancel, handOver: make(chan struct{})}
	done := inBackground(func() int { return a.execute(ctx, args) })
	select {
	case code := <-done:
		return code
	case <-a.handOver:
		return <-done
	case <-signals:
		cancel(errors.New("interrupted"))
	case <-ctx.Done():
	}
	select {
	case code := <-done:
		return code
	case <-signals:
	case <-time.After(exitPatience):
	}
	unfinished := fmt.Errorf("%w before it had finished; run the same command again", context.Cause(ctx))
	select {
	case code := <-inBackground(func() int { return a.fail(args, unfinished) }):
		return code
	case <-time.After(lastWords): // Nobody is reading stdout or stderr.
		return exitError
	}
}
