package podman

import (
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// nameFromConmon returns the name of the container that Podman is starting, for a hook that
// runs during that start. It finds no name if another tool is starting the container.
//
// Podman runs every OCI runtime through conmon, and gives conmon the container's ID and name
// as arguments. So one of the hook's ancestors has the name. No other source always works:
// the runtime's state has no name, crun can report a wrong bundle, a container can choose its
// own annotations, and the service does not answer about a container that is being started.
func nameFromConmon(id string) (name string, found bool) {
	for pid := os.Getppid(); pid > 0; {
		process, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		// CRI-O uses conmon too, but only Podman gives it a command to run at the container's exit.
		args, _ := process.CmdLine()
		if slices.Contains(args, "--exit-command") && flagValue(args, "-c") == id {
			name = flagValue(args, "-n")
			return name, name != ""
		}
		stat, err := process.Stat()
		if err != nil {
			break
		}
		pid = stat.PPID
	}
	return "", false
}

// flagValue returns the argument after the first use of the flag, or "".
func flagValue(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}
