package process

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// processID tells a process from any other of the same boot, though PIDs are reused.
type processID struct {
	PID int `json:"pid"`
	// Start is in the system's own unit.
	Start uint64 `json:"start"`
}

type processState uint8

const (
	dead processState = iota // gone, or a zombie
	active
	stopped
)

// process is one row of the system's process table. The zero value is none.
type process struct {
	processID
	parent, session int
	state           processState
	// terminal is set if the process has a controlling terminal.
	terminal bool
}

func (id processID) state() (processState, error) {
	if id.PID <= 0 {
		return dead, nil
	}
	p, err := readProcess(id.PID)
	if p.processID != id {
		return dead, err
	}
	return p.state, nil
}

// signal does nothing to a process that has ended, or to its successor under the PID.
// It spares the caller, so that a sandbox can place a hold on itself.
func (id processID) signal(sig syscall.Signal) error {
	if id.PID <= 0 || id.PID == os.Getpid() {
		return nil
	}
	// On Linux the handle pins the process, which is why it is taken before the check.
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if state, err := id.state(); state == dead {
		return err
	}
	if err := handle.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signalling process %d: %w", id.PID, err)
	}
	return nil
}

// signalAll tries every process, in order.
func signalAll(ids []processID, sig syscall.Signal) error {
	var errs []error
	for _, id := range ids {
		errs = append(errs, id.signal(sig))
	}
	return errors.Join(errs...)
}
