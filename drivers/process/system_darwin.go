package process

import (
	"io/fs"
	"iter"
	"strings"

	"golang.org/x/sys/unix"
)

// Values of p_stat, from <sys/proc.h>.
const (
	statStopped = 4
	statZombie  = 5
)

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func listProcesses(found func(process)) error {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range rows {
		found(fromKinfo(&rows[i]))
	}
	return err
}

func listsChildren() bool { return false }

func childrenOf(int) iter.Seq[int] { return func(func(int) bool) {} }

// halted reports whether the process is stopped.
func halted(pid int) bool {
	p, err := readProcess(pid)
	return err == nil && p.state == stopped
}

// readProcess returns the zero process if there is none.
func readProcess(pid int) (process, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if len(rows) == 0 {
		return process{}, err
	}
	return fromKinfo(&rows[0]), nil
}

func fromKinfo(row *unix.KinfoProc) process {
	id := processID{int(row.Proc.P_pid), uint64(row.Proc.P_starttime.Nano())}
	session, _ := unix.Getsid(id.PID) // It fails only for a process that has ended.
	p := process{processID: id, parent: int(row.Eproc.Ppid), session: session, state: active}
	switch row.Proc.P_stat {
	case statStopped:
		p.state = stopped
	case statZombie:
		p.state = dead
	}
	return p
}

// signsOf returns the token in a process's environment, if the caller may look.
func signsOf(p process) signs {
	words, _ := unix.SysctlRaw("kern.procargs2", p.PID)
	return signs{tokens: tokensIn(strings.Split(string(words), "\x00"))}
}

func identifyFolder(path string) (folderID, error) {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil {
		return folderID{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	if st.Btim.Sec <= 0 {
		return folderID{}, nil
	}
	return folderID{st.Ino, st.Btim.Nano()}, nil
}
