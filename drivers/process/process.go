package process

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// processID identifies a process within one boot, even though PIDs are reused.
type processID struct {
	PID int `json:"pid"`
	// Start is when the process started, in the system's own unit.
	Start uint64 `json:"start"`
}

type processState uint8

const (
	dead processState = iota // gone, or a zombie
	active
	stopped
)

// process is one row of the system's process table. The zero value means no process.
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

// signal does nothing if the process has ended, even if another process now has its PID. It never signals the
// calling process, so that a sandbox can place a hold on itself.
func (id processID) signal(sig syscall.Signal) error {
	if id.PID <= 0 || id.PID == os.Getpid() {
		return nil
	}
	// On Linux the handle keeps referring to this very process. Taking it before the check means that the PID
	// cannot be reused between the check and the signal.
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
