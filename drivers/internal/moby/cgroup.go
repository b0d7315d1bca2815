package moby

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// mostCgroups limits the search below a container's cgroup, since the container can create cgroups
// there.
const mostCgroups = 256

// cgroupMembers returns the processes of the container whose first process is pid. It finds them only
// if the engine sees the same process IDs as we do, and we can read the container's cgroup.
func cgroupMembers(id string, pid int) (pids []int, found bool) {
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	for line := range strings.Lines(string(cgroups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && fields[1] != "pids" { // Version 2 names no controller.
			continue
		}
		above, below, named := strings.Cut(fields[2], id)
		if !named {
			continue
		}
		suffix, _, _ := strings.Cut(below, "/")
		if pids, whole := membersBelow(filepath.Join("/sys/fs/cgroup", fields[1], above+id+suffix)); whole && slices.Contains(pids, pid) {
			return pids, true
		}
	}
	return nil, false
}

func membersBelow(cgroup string) (pids []int, whole bool) {
	visited := 0
	err := filepath.WalkDir(cgroup, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if visited++; visited > mostCgroups {
			return fs.SkipAll
		}
		members, err := os.ReadFile(filepath.Join(path, "cgroup.procs"))
		for word := range strings.FieldsSeq(string(members)) {
			if pid, err := strconv.Atoi(word); err == nil {
				pids = append(pids, pid)
			}
		}
		return err
	})
	slices.Sort(pids)
	return slices.Compact(pids), err == nil && visited <= mostCgroups
}
