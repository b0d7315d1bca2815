// Package local reads what this machine knows of its engines and of their processes.
package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"

	"github.com/prometheus/procfs"

	"github.com/sandhold/sandhold/drivers"
)

// CheckSocket returns the error that a [drivers.Detector] gives if the engine's socket does not exist. Client
// names the engine's own program. If that program is missing too, the engine counts as not installed.
func CheckSocket(path, client string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := exec.LookPath(client); err != nil {
		return drivers.ErrNotInstalled
	}
	return drivers.ErrNoSocket
}

// Cgroup is a container's control group, in one hierarchy.
type Cgroup struct{ Path, ContainerID string }

// containerID finds IDs in the path of a cgroup, as every container runtime names them.
var containerID = regexp.MustCompile(`[0-9a-f]{64}`)

// Containers returns the cgroups that contain a process and are named after a container. Do not trust the
// inner ones: code in a container can create cgroups with any name below its own. A process that is gone has
// no cgroups.
func Containers(pid int) (around []Cgroup) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	hierarchies, _ := process.Cgroups()
	for _, h := range hierarchies {
		for _, at := range containerID.FindAllStringIndex(h.Path, -1) {
			around = append(around, Cgroup{Path: fmt.Sprint(h.HierarchyID, ":", h.Path[:at[1]]), ContainerID: h.Path[at[0]:at[1]]})
		}
	}
	return around
}

// ProcessOf returns the process that a thread belongs to. Any other ID comes back as it is.
func ProcessOf(id int) int {
	thread, err := procfs.NewProc(id)
	if err != nil {
		return id
	}
	status, err := thread.NewStatus()
	if err != nil {
		return id
	}
	return status.TGID
}
