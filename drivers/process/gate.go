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
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// gateScript waits for a line on latchFD, and then execs the command. sandhold sends that line after it has
// written the PID to disk. If sandhold dies first, the pipe closes and the command never runs. A successful
// exec closes reportFD. If the exec fails, the shell writes its exit status there.
const gateScript = `trap 'echo $? >&4' EXIT
[ -z "$BASH_VERSION" ] || shopt -s execfail
read -r _ <&3 && { exec "$@"; } 3<&- 4>&-`

const (
	latchFD  = 3
	reportFD = 4
)

// gate is a process that waits in gateScript.
type gate struct {
	pid int
	// child is the process that sandhold started: the gate's keeper, or else the gate itself.
	child         *exec.Cmd
	latch, report *os.File
}

// command is what launch starts.
type command struct {
	argv, env   []string
	dir, pledge string
	// files is indexed by descriptor.
	files []*os.File
}

// detached returns a program in a session of its own, with c's environment and descriptors.
func (c command) detached(program string, argv []string, dir string) *exec.Cmd {
	return &exec.Cmd{
		Path: program, Args: argv, Dir: dir, Env: c.env,
		Stdout: c.files[syscall.Stdout], Stderr: c.files[syscall.Stderr], ExtraFiles: c.files[syscall.Stderr+1:],
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

func (d *driver) spawn(ctx context.Context, def definition) (*gate, error) {
	files, err := noDescriptors()
	if err != nil {
		return nil, err
	}
	log, err := lockLog(ctx, d.logPath(def))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	files[syscall.Stdout], files[syscall.Stderr], files[logLockFD] = log, log, log

	g := &gate{}
	var latchErr, reportErr error
	files[latchFD], g.latch, latchErr = os.Pipe()
	g.report, files[reportFD], reportErr = os.Pipe()
	defer closeAll(files[latchFD], files[reportFD])
	err = errors.Join(latchErr, reportErr)
	if err == nil {
		g.child, g.pid, err = launch(ctx, command{
			argv: append([]string{"/bin/sh", "-c", gateScript, "sandhold"}, def.Command...),
			env:  d.environment(def), dir: def.Workdir, pledge: d.pledgePath(def), files: files,
		})
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

// open lets the command run. If the shell could not run the command, open returns the shell's exit status.
func (g *gate) open(ctx context.Context) (exitStatus string, err error) {
	if _, err := g.latch.WriteString("\n"); err != nil {
		return "", fmt.Errorf("it was stopped as it started: %w", err)
	}
	defer context.AfterFunc(ctx, g.close)()
	report, err := io.ReadAll(g.report)
	if err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	return strings.TrimSpace(string(report)), nil
}

func (g *gate) close() { closeAll(g.latch, g.report) }

// abandon ends a shell that has not run the command, and waits until its keeper is gone.
func (g *gate) abandon(ctx context.Context) {
	g.close()
	defer context.AfterFunc(ctx, func() { _ = g.child.Process.Kill() })()
	_ = g.child.Wait()
}

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
}

// noDescriptors returns a table of descriptors for a child, with every entry nil. A nil entry closes that
// descriptor in the child, so the table is long enough to cover all that sandhold itself inherited.
func noDescriptors() ([]*os.File, error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	highest := logLockFD
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			highest = max(highest, fd)
		}
	}
	return make([]*os.File, highest+1), err
}

func (d *driver) environment(def definition) []string {
	return []string{
		"PATH=" + cmp.Or(d.getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"),
		"LANG=" + cmp.Or(d.getenv("LANG"), "C"),
		"HOME=" + def.Workdir,
		tokenVariable + "=" + def.Token,
	}
}
