package process

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

const (
	// catchUpRounds limits how often listProcesses looks for new processes, on a machine that never stops
	// forking.
	catchUpRounds = 64
	// catchUpOverlap is how many PIDs are tried twice, because the kernel gives out a PID before /proc shows
	// it.
	catchUpOverlap = 32
)

// listProcesses calls found for every process, including those that start while it works. Otherwise it would
// always miss a process that forks and exits in a loop.
func listProcesses(found func(process)) error {
	listed := map[int]bool{}
	read := func(pid int) error {
		p, err := readProcess(pid)
		if p.PID != 0 {
			listed[pid] = true
			found(p)
		}
		if errors.Is(err, fs.ErrPermission) { // Other users' may be hidden.
			return nil
		}
		return err
	}

	tried := max(0, newestPID()-catchUpOverlap)
	procs, err := procfs.AllProcs()
	if err != nil {
		return err
	}
	for _, proc := range procs {
		if err := read(proc.PID); err != nil {
			return err
		}
	}
	for range catchUpRounds {
		newest := newestPID()
		if newest == tried {
			break
		}
		for pid := tried + 1; pid <= newest; pid++ {
			// Threads have IDs from the same range. Tgkill(pid, pid) succeeds only for the first thread of a
			// process.
			if listed[pid] || errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH) {
				continue
			}
			if err := read(pid); err != nil {
				return err
			}
		}
		tried = newest
	}
	return nil
}

// newestPID returns the PID that the kernel gave out last, or 0 if it does not say.
func newestPID() int {
	loadavg, _ := os.ReadFile("/proc/loadavg")
	fields := strings.Fields(string(loadavg))
	if len(fields) < 5 {
		return 0
	}
	pid, _ := strconv.Atoi(fields[4])
	return pid
}

// listsChildren reports whether the kernel was built with CONFIG_PROC_CHILDREN.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%[1]d/children", os.Getpid()))
	return err == nil
})

// childrenOf yields the children of each of a process's threads, the newest first.
func childrenOf(pid int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, thread := range threadsOf(pid) {
			list, _ := os.ReadFile(thread + "/children")
			for _, word := range slices.Backward(strings.Fields(string(list))) {
				child, err := strconv.Atoi(word)
				if err == nil && !yield(child) {
					return
				}
			}
		}
	}
}

// threadsOf returns the /proc folder of each thread of a process. A process that has ended has none.
func threadsOf(pid int) []string {
	tasks := fmt.Sprintf("/proc/%d/task/", pid)
	entries, _ := os.ReadDir(tasks)
	var threads []string
	for _, entry := range entries {
		threads = append(threads, tasks+entry.Name())
	}
	return threads
}

// halted reports whether no thread of the process will execute until it gets SIGCONT. A thread that sleeps in
// the kernel, for example inside vfork, stops only when it wakes. Such a thread counts as halted if it is
// certain to stop then.
func halted(pid int) bool {
	stopping := false
	for _, thread := range threadsOf(pid) {
		status, err := os.ReadFile(thread + "/status")
		if err != nil {
			return false
		}
		switch statusField(status, "State") {
		case "T", "t":
			stopping = true
		case "D":
			pending, _ := strconv.ParseUint(statusField(status, "ShdPnd"), 16, 64)
			stopping = stopping || pending&(1<<(unix.SIGSTOP-1)) != 0
		case "Z", "X":
		default:
			return false
		}
	}
	return stopping
}

// statusField returns the first word of a field of /proc/PID/status. The kernel escapes a
// line break in the name of a process, so the name cannot pass for a field.
func statusField(status []byte, name string) string {
	_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
	line, _, _ := strings.Cut(rest, "\n")
	word, _, _ := strings.Cut(line, " ")
	return word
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
	p := process{processID{stat.PID, stat.Starttime}, stat.PPID, stat.Session, active, stat.TTY != 0}
	switch {
	case stat.State == "T", stat.State == "D" && halted(stat.PID):
		p.state = stopped
	// In a zombie with more threads, only the first thread has ended.
	case stat.State == "X", stat.State == "Z" && stat.NumThreads <= 1:
		p.state = dead
	}
	return p, nil
}

func signsOf(p process) signs {
	s := signs{tokens: tokensOf(p.PID)}
	if !p.terminal {
		s.folder, _ = os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.PID))
	}
	return s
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
	for _, fd := range []int{unix.Stdout, unix.Stderr, logLockFD} {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
		if token, _, isLog := strings.Cut(filepath.Base(target), ".log"); isLog && inheritedLock(pid, fd) {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// inheritedLock reports whether the descriptor is the locked log that a sandbox's processes inherit. It is
// false for a process that merely has the log open, and for sandhold's own descriptors, which close on exec.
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
