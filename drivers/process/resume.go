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

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// gateScript becomes the command once a line arrives on descriptor 3, which is after its
// PID is on disk. If sandhold dies first, the pipe closes and the command never runs.
// Descriptor 4 closes at a successful exec, and otherwise gets the exit status.
const gateScript = `trap 'echo $? >&4' EXIT
[ -z "$BASH_VERSION" ] || shopt -s execfail
read -r _ <&3 && { exec "$@"; } 3<&- 4>&-`

func (d *driver) Resume(ctx context.Context, sb drivers.Sandbox) error {
	def, unlock, err := d.claim(ctx, sb)
	if err != nil {
		return err
	}
	defer unlock()
	st, err := d.status(def, readTable)
	if err != nil {
		return drivers.NoEffect(err)
	}
	switch st.phase {
	case schema.Running:
		return nil
	case schema.Paused:
		return thaw(def, st.run)
	case schema.Suspended:
		return d.start(ctx, def)
	default:
		return drivers.NoEffect(fmt.Errorf("suspend it first: %s", st.detail))
	}
}

func (d *driver) start(ctx context.Context, def definition) error {
	if err := d.provideWorkdir(def); err != nil {
		return drivers.NoEffect(err)
	}
	g, err := d.spawn(ctx, def)
	if err != nil {
		return drivers.NoEffect(fmt.Errorf("starting %q in %s: %w", def.Command[0], def.Workdir, err))
	}
	defer g.close()
	if err := d.recordStart(def, g.cmd.Process.Pid); err != nil {
		g.abandon()
		return drivers.NoEffect(err)
	}
	exitStatus, err := g.open(ctx)
	if exitStatus == "" {
		go func() { _ = g.cmd.Wait() }() // A watcher lives long enough to gather zombies.
		return err
	}
	g.abandon()
	cause := "it is not executable"
	if exitStatus == "127" {
		cause = "it or its interpreter was not found"
	}
	return drivers.NoEffect(errors.Join(
		fmt.Errorf("cannot run %q: %s; check the sandbox's command, and PATH", def.Command[0], cause),
		os.Remove(d.runPath(def)),
	))
}

func (s store) recordStart(def definition, pid int) error {
	boot, bootErr := bootID()
	leader, err := readProcess(pid)
	if err := errors.Join(bootErr, err); err != nil {
		return err
	}
	return writeJSON(s.runPath(def), run{Boot: boot, Leader: leader.processID})
}

// gate is a process that waits in gateScript.
type gate struct {
	cmd           *exec.Cmd
	latch, report *os.File
}

func (d *driver) spawn(ctx context.Context, def definition) (*gate, error) {
	files, err := noDescriptors()
	if err != nil {
		return nil, err
	}
	log, err := takeLease(ctx, d.logPath(def))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	g := &gate{cmd: exec.Command("/bin/sh", append([]string{"-c", gateScript, "sandhold"}, def.Command...)...)}
	var latchErr, reportErr error
	files[3], g.latch, latchErr = os.Pipe()
	g.report, files[4], reportErr = os.Pipe()
	defer files[3].Close()
	defer files[4].Close()
	files[leaseFD] = log

	g.cmd.Dir, g.cmd.Env = def.Workdir, d.environment(def)
	g.cmd.Stdout, g.cmd.Stderr, g.cmd.ExtraFiles = log, log, files[3:]
	g.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err = errors.Join(latchErr, reportErr); err == nil {
		err = g.cmd.Start()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

// open lets the command run. It returns the shell's exit status if that was impossible.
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

func (g *gate) close() { _, _ = g.latch.Close(), g.report.Close() }

// abandon ends a shell that has not become the command.
func (g *gate) abandon() { _, _ = g.cmd.Process.Kill(), g.cmd.Wait() }

// noDescriptors returns an empty table of descriptors for a child. It reaches past all
// that sandhold itself inherited, since a nil entry is what closes one.
func noDescriptors() ([]*os.File, error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	highest := leaseFD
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
