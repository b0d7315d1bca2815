package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

func listProcesses() ([]process, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	var all []process
	for _, proc := range procs {
		p, err := fromStat(proc.Stat())
		if err != nil && !errors.Is(err, fs.ErrPermission) { // Other users' may be hidden.
			return nil, err
		}
		if p.PID != 0 {
			all = append(all, p)
		}
	}
	return all, nil
}

// readProcess returns the zero process if there is none.
func readProcess(pid int) (process, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return fromStat(procfs.ProcStat{}, err)
	}
	return fromStat(proc.Stat())
}

func fromStat(stat procfs.ProcStat, err error) (process, error) {
	if errors.Is(err, unix.ESRCH) {
		return process{}, nil
	} else if err != nil {
		return process{}, ignoreAbsent(err)
	}
	p := process{processID{stat.PID, stat.Starttime}, stat.PPID, stat.Session, active}
	switch {
	case stat.State == "T":
		p.state = stopped
	case stat.State == "X", stat.State == "Z" && stat.NumThreads <= 1: // Else only its first thread has ended.
		p.state = dead
	}
	return p, nil
}

// tokensOf returns the tokens that a process carries, as far as the caller may look:
// the one in its environment, and those of the locked logs that it inherited.
func tokensOf(pid int) []string {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	environment, _ := proc.Environ()
	tokens := tokensIn(environment)
	for _, fd := range []int{unix.Stdout, unix.Stderr, leaseFD} {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
		if token, _, isLog := strings.Cut(filepath.Base(target), ".log"); isLog && inheritedLock(pid, fd) {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// inheritedLock tells a sandbox's descriptor from that of someone who merely has the log
// open, and from sandhold's own, which close on exec.
func inheritedLock(pid, fd int) bool {
	info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, fd))
	_, rest, _ := strings.Cut(string(info), "flags:\t")
	octal, rest, _ := strings.Cut(rest, "\n")
	flags, err := strconv.ParseUint(octal, 8, 32)
	return err == nil && flags&unix.O_CLOEXEC == 0 && strings.Contains(rest, "lock:")
}

func identifyFolder(path string) (folderID, error) {
	var st unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &st); err != nil {
		return folderID{}, &fs.PathError{Op: "statx", Path: path, Err: err}
	}
	if st.Mask&unix.STATX_BTIME == 0 {
		return folderID{}, nil
	}
	return folderID{st.Ino, st.Btime.Sec*1e9 + int64(st.Btime.Nsec)}, nil
}
