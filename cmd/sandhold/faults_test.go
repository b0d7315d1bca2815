package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// faulty is a real driver whose writes obey two variables. CALLS names a file that gets a
// line for each. FAULT is METHOD=HOW, where HOW is one of:
//
//	fail        the call does nothing, and says so
//	hang        the call does nothing until its deadline
//	die-before  the process gets SIGKILL just before the call
//	die-after   or just after it
//	gate        the call creates the file "arrived", and waits for the file "go"
type faulty struct {
	drivers.Driver
	fault, calls string
}

func openWithFaults(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	driver, err := openDriver(target, getenv)
	if err != nil {
		return nil, err
	}
	return faulty{driver, getenv("FAULT"), getenv("CALLS")}, nil
}

func (f faulty) Unwrap() drivers.Driver { return f.Driver }

func (f faulty) Mark(ctx context.Context, sb drivers.Sandbox, records []schema.Record) error {
	return f.call(ctx, "Mark", sb, func() error { return f.Driver.Mark(ctx, sb, records) })
}

func (f faulty) Suspend(ctx context.Context, sb drivers.Sandbox, grace time.Duration) error {
	return f.call(ctx, "Suspend", sb, func() error { return f.Driver.Suspend(ctx, sb, grace) })
}

func (f faulty) Resume(ctx context.Context, sb drivers.Sandbox) error {
	return f.call(ctx, "Resume", sb, func() error { return f.Driver.Resume(ctx, sb) })
}

func (f faulty) Delete(ctx context.Context, sb drivers.Sandbox) error {
	return f.call(ctx, "Delete", sb, func() error { return f.Driver.Delete(ctx, sb) })
}

func (f faulty) call(ctx context.Context, method string, sb drivers.Sandbox, next func() error) error {
	if f.calls != "" {
		if err := appendLine(f.calls, method+" "+sb.Name); err != nil {
			return err
		}
	}
	how, _ := strings.CutPrefix(f.fault, method+"=")
	switch how {
	case "fail":
		return drivers.NoEffect(errors.New("the engine refused"))
	case "hang":
		<-ctx.Done()
		return ctx.Err()
	case "die-before":
		die()
	case "die-after":
		defer die()
	case "gate":
		if err := appendLine("arrived", method); err != nil {
			return err
		}
		for _, err := os.Stat("go"); err != nil && ctx.Err() == nil; _, err = os.Stat("go") {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return next()
}

func die() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	time.Sleep(time.Hour)
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	return errors.Join(err, file.Close())
}
