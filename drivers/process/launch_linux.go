package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/sandhold/sandhold/drivers/process/internal/keeper"
)

const hasKeepers = true

// launch starts a keeper, which starts the command. It returns the keeper as child.
func launch(ctx context.Context, c command) (child *exec.Cmd, leaderPID int, err error) {
	request, err := keeper.Request{
		Pledge: c.pledge, Dir: c.dir, Argv: c.argv,
		Files: []int{syscall.Stdin, syscall.Stdout, syscall.Stderr, latchFD, reportFD, logLockFD},
	}.Encode()
	if err != nil {
		return nil, 0, err
	}
	requestOut, requestIn, requestErr := os.Pipe()
	replyOut, replyIn, replyErr := os.Pipe()
	closePipes := func() { closeAll(requestOut, requestIn, replyOut, replyIn) }
	defer closePipes()
	if err := errors.Join(requestErr, replyErr); err != nil {
		return nil, 0, err
	}
	c.files[keeper.RequestFD], c.files[keeper.ReplyFD] = requestOut, replyIn

	// The keeper stays out of the workdir, so that it keeps no file system busy.
	child = c.detached(keeper.Program, []string{keeper.Name}, "/")
	if err := child.Start(); err != nil {
		return nil, 0, fmt.Errorf("starting its keeper: %w", err)
	}
	closeAll(requestOut, replyIn)
	defer context.AfterFunc(ctx, closePipes)()
	_, _ = requestIn.WriteString(request) // If the keeper does not read this, the missing PID shows it below.
	closeAll(requestIn)
	reply, _ := io.ReadAll(replyOut)

	leaderPID, err = strconv.Atoi(string(reply))
	if err != nil {
		_, _ = child.Process.Kill(), child.Wait()
		cause := cmp.Or(string(reply), "its keeper did not answer; see "+c.files[syscall.Stderr].Name())
		return nil, 0, cmp.Or(ctx.Err(), errors.New(cause))
	}
	return child, leaderPID, nil
}
