package process

import (
	"context"
	"os/exec"
)

// macOS has no subreaper.
const hasKeepers = false

// launch starts the command as sandhold's own child.
func launch(_ context.Context, c command) (child *exec.Cmd, leaderPID int, err error) {
	child = c.detached(c.argv[0], c.argv, c.dir)
	if err := child.Start(); err != nil {
		return nil, 0, err
	}
	return child, child.Process.Pid, nil
}
