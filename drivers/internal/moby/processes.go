package moby

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// containerID finds IDs in the path of a cgroup, as both engines name them.
var containerID = regexp.MustCompile(`[0-9a-f]{64}`)

// processTable reads Linux's /proc to find which containers share a namespace. It works only as root
// on the engine's own machine.
type processTable struct {
	root string
	// members has the process IDs in each namespace, by kind. A nil entry could not be read.
	members map[namespace]map[string][]string
}

// guests finds the other processes that share a namespace with a container's first process, and
// returns the container IDs in their cgroups. sure is false if any of those processes is hidden from
// us, or is in no container's cgroup.
func (t *processTable) guests(id string, pid int, ns namespace) (guests []string, sure bool) {
	first := strconv.Itoa(pid)
	// Behind a forwarded socket, or in a container, the engine's process IDs are not ours.
	own, err := t.cgroups(first)
	if err != nil || !strings.Contains(own, id) {
		return nil, false
	}
	identity, err := t.namespaceOf(first, ns)
	if err != nil {
		return nil, false
	}
	members := t.membersOf(ns)[identity]
	if !slices.Contains(members, first) {
		return nil, false
	}
	for _, member := range members {
		cgroups, err := t.cgroups(member)
		if exited(err) || cgroups == own {
			continue
		}
		others := slices.DeleteFunc(containerID.FindAllString(cgroups, -1), func(other string) bool { return strings.Contains(own, other) })
		// A container may name the cgroups below its own as it likes.
		if len(others) == 0 || strings.Contains(cgroups, id) {
			return nil, false
		}
		guests = append(guests, others...)
	}
	slices.Sort(guests)
	return slices.Compact(guests), true
}

func (t *processTable) membersOf(ns namespace) map[string][]string {
	if t.members == nil {
		t.members = map[namespace]map[string][]string{}
	}
	if _, known := t.members[ns]; !known {
		t.members[ns] = t.scan(ns)
	}
	return t.members[ns]
}

// scan returns nil unless it can see every process.
func (t *processTable) scan(ns namespace) map[string][]string {
	entries, err := os.ReadDir(t.root)
	if err != nil {
		return nil
	}
	members := map[string][]string{}
	for _, entry := range entries {
		pid := entry.Name()
		if pid[0] < '0' || pid[0] > '9' {
			continue
		}
		identity, err := t.namespaceOf(pid, ns)
		if exited(err) {
			continue
		}
		if err != nil {
			return nil
		}
		members[identity] = append(members[identity], pid)
	}
	return members
}

func (t *processTable) namespaceOf(pid string, ns namespace) (string, error) {
	return os.Readlink(t.root + "/" + pid + "/ns/" + ns.file)
}

func (t *processTable) cgroups(pid string) (string, error) {
	text, err := os.ReadFile(t.root + "/" + pid + "/cgroup")
	return string(text), err
}

func exited(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }
