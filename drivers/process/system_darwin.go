package process

import (
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// Values of p_stat, from <sys/proc.h>.
const (
	statStopped = 4
	statZombie  = 5
)

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func listProcesses() ([]process, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]process, len(rows))
	for i := range rows {
		all[i] = fromKinfo(&rows[i])
	}
	return all, err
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
	p := process{id, int(row.Eproc.Ppid), session, active}
	switch row.Proc.P_stat {
	case statStopped:
		p.state = stopped
	case statZombie:
		p.state = dead
	}
	return p
}

// tokensOf returns the token in a process's environment, if the caller may look.
func tokensOf(pid int) []string {
	words, _ := unix.SysctlRaw("kern.procargs2", pid)
	return tokensIn(strings.Split(string(words), "\x00"))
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
