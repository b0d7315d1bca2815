// Package keeper is the parent of a sandbox's command on Linux.
//
// The keeper is a child subreaper (see prctl(2)): a process of the sandbox that loses its
// parent becomes the keeper's child, whatever it did to its session, environment or
// descriptors. So the sandbox is exactly the keeper's descendants, and the kernel tells the
// keeper when none is left.
//
// A process can make only itself a subreaper, and Go cannot run code between fork and exec. The keeper is
// therefore the running program, started again under another name, in which this package's init runs instead
// of main. That works for any program that links the driver. Keep the imports here few, because every
// imported package is initialized before the keeper starts.
package keeper

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
)

// Program is the file to start, and Name its only argument. The name leaves out "sandhold"
// and the sandbox's command, so that a pkill aimed at either of them spares the keeper.
const (
	Program = "/proc/self/exe"
	Name    = "sandbox-keeper"
)

// The keeper reads a [Request] from RequestFD. It answers on ReplyFD, with the command's
// PID or else with the text of an error.
const (
	RequestFD = 5
	ReplyFD   = 6
)

// Request says what to run. The command also gets the keeper's environment.
type Request struct {
	// Pledge is a file that the keeper creates before the command starts, and removes once no process is
	// left. If the file exists and the keeper does not, the keeper was killed.
	Pledge string
	Dir    string
	// Files are the keeper's descriptors that the command gets, under the same numbers.
	Files []int
	Argv  []string
}

// Encode joins the request's words with NUL, which no path or argument can contain.
func (r Request) Encode() (string, error) {
	var files []string
	for _, fd := range r.Files {
		files = append(files, strconv.Itoa(fd))
	}
	words := append([]string{r.Pledge, r.Dir, strings.Join(files, " ")}, r.Argv...)
	if strings.Contains(strings.Join(words, ""), "\x00") {
		return "", errors.New("an argument has a NUL character")
	}
	return strings.Join(words, "\x00"), nil
}

func readRequest() (Request, error) {
	pipe := os.NewFile(RequestFD, "request")
	defer pipe.Close()
	text, err := io.ReadAll(pipe)
	words := strings.Split(string(text), "\x00")
	if err != nil || len(words) < 4 {
		return Request{}, errors.New("the keeper got an incomplete request")
	}
	r := Request{Pledge: words[0], Dir: words[1], Argv: words[3:]}
	for word := range strings.FieldsSeq(words[2]) {
		fd, err := strconv.Atoi(word)
		if err != nil {
			return Request{}, err
		}
		r.Files = append(r.Files, fd)
	}
	return r, nil
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == Name {
		syscall.Exit(keep()) // With the race detector, os.Exit would wait a second.
	}
}

// keep is the keeper's main function. It returns the exit code.
func keep() int {
	// The keeper catches signals rather than ignoring them, because the command would inherit an ignored
	// signal.
	signal.Notify(make(chan os.Signal, 1))
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0) // Otherwise ps would show "exe".

	syscall.CloseOnExec(ReplyFD)
	reply := os.NewFile(ReplyFD, "reply")
	request, err := readRequest()
	pid := 0
	if err == nil {
		pid, err = start(request)
	}
	if err != nil {
		_, _ = reply.WriteString(err.Error())
		return 1
	}
	_, _ = reply.WriteString(strconv.Itoa(pid))
	_ = reply.Close()

	if err := reapAll(); err != nil {
		return 1
	}
	if err := os.Remove(request.Pledge); err != nil {
		return 1
	}
	return 0
}

// setChildSubreaper is PR_SET_CHILD_SUBREAPER, which package syscall lacks on most systems.
const setChildSubreaper = 36

func start(r Request) (pid int, err error) {
	// Anyone can start a program under the keeper's name. With a set-user-ID program, that would let them run
	// any command with the program's rights.
	if os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid() {
		return 0, errors.New("a set-user-ID or set-group-ID program cannot be a keeper")
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return 0, os.NewSyscallError("becoming a subreaper", errno)
	}
	if err := os.WriteFile(r.Pledge, nil, 0o600); err != nil {
		return 0, err
	}

	const closed = ^uintptr(0)
	var files []uintptr
	for _, fd := range r.Files {
		for len(files) <= fd {
			files = append(files, closed)
		}
		files[fd] = uintptr(fd)
	}
	pid, err = syscall.ForkExec(r.Argv[0], r.Argv, &syscall.ProcAttr{
		Dir: r.Dir, Env: os.Environ(), Files: files, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, errors.Join(err, os.Remove(r.Pledge))
	}
	for _, fd := range r.Files {
		if fd > syscall.Stderr {
			_ = syscall.Close(fd)
		}
	}
	return pid, nil
}

// reapAll returns nil once the kernel says that the keeper has no child.
func reapAll() error {
	for {
		_, err := syscall.Wait4(-1, nil, syscall.WALL, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			return nil
		case err != nil && !errors.Is(err, syscall.EINTR):
			return err
		}
	}
}
