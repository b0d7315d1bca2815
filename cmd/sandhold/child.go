package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandhold/sandhold/reconcile"
)

// The exit codes that a shell gives for a command.
const (
	exitCannotRun = 126
	exitNotFound  = 127
	exitSignalled = 128 // plus the signal's number
)

// passedOn are the signals that would end sandhold, and that are meant for its child.
var passedOn = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// child is a user's command that has sandhold's streams and signals.
type child struct {
	cmd     *exec.Cmd
	signals chan os.Signal
}

// startChild starts nothing if ctx has ended. Otherwise no signal or timeout ends the run from then on.
func (a *app) startChild(ctx context.Context, command []string) (*child, error) {
	c := &child{cmd: exec.Command(command[0], command[1:]...), signals: make(chan os.Signal, len(passedOn))}
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = a.stdin, a.stdout, a.stderr
	// One that is ignored, as under nohup, stays ignored for the child too.
	signal.Notify(c.signals, slices.DeleteFunc(slices.Clone(passedOn), signal.Ignored)...)
	var err error
	select {
	case a.handOver <- struct{}{}:
		err = c.cmd.Start()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		signal.Stop(c.signals)
		return nil, err
	}
	return c, nil
}

// wait passes signals on until the child has ended, however long that takes, and returns its exit code.
func (c *child) wait() int {
	defer signal.Stop(c.signals)
	ended := inBackground(func() *os.ProcessState {
		_ = c.cmd.Wait() // The state says how it ended.
		return c.cmd.ProcessState
	})
	for {
		select {
		case received := <-c.signals:
			if !c.hasHeard(received) {
				_ = c.cmd.Process.Signal(received) // It has just ended.
			}
		case state := <-ended:
			if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitSignalled + int(status.Signal())
			}
			return state.ExitCode()
		}
	}
}

// hasHeard reports whether a terminal has sent the signal to the child as well. Many programs
// take a second Ctrl-C as an order to skip their cleanup.
func (c *child) hasHeard(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	group, err := unix.Getpgid(c.cmd.Process.Pid)
	return err == nil && slices.ContainsFunc([]int{unix.Stdin, unix.Stdout, unix.Stderr}, func(stream int) bool {
		foreground, err := unix.IoctlGetInt(stream, unix.TIOCGPGRP)
		return err == nil && foreground == group
	})
}

// notRun says why a command could not be started, and returns the exit code for that.
func (a *app) notRun(err error) int {
	a.printer(a.stderr).Problems(reconcile.Failed(fmt.Errorf("the command was not run: %w", err)).Problems)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitCannotRun
}
