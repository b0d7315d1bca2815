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

// passedOn are the signals that sandhold forwards to its child, instead of exiting.
var passedOn = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// child is the user's command. It uses sandhold's stdin, stdout and stderr, and gets its signals.
type child struct {
	cmd     *exec.Cmd
	signals chan os.Signal
}

// startChild starts nothing if ctx has ended. Once the child runs, no signal or timeout ends sandhold.
func (a *app) startChild(ctx context.Context, command []string) (*child, error) {
	c := &child{cmd: exec.Command(command[0], command[1:]...), signals: make(chan os.Signal, len(passedOn))}
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = a.stdin, a.stdout, a.stderr
	// If sandhold ignores a signal, as under nohup, the child must ignore that signal too.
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
		_ = c.cmd.Wait() // ProcessState says how the child ended.
		return c.cmd.ProcessState
	})
	for {
		select {
		case received := <-c.signals:
			if !c.hasHeard(received) {
				_ = c.cmd.Process.Signal(received) // An error means that the child has just ended.
			}
		case state := <-ended:
			if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitSignalled + int(status.Signal())
			}
			return state.ExitCode()
		}
	}
}

// hasHeard reports whether a terminal has sent the signal to the child as well. The child must not get it
// twice, because many programs skip their cleanup on a second Ctrl-C.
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
