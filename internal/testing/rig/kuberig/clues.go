//go:build e2e

package kuberig

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

func (e *Engine) clues(t testing.TB, name string) []drivers.Clue {
	t.Helper()
	id, pid := e.process(t, e.Namespace, name)
	return []drivers.Clue{{Name: name}, {Pod: name}, {ContainerID: id}, {PID: pid}}
}

// process returns the ID of a pod's first container, and one of that container's processes.
func (e *Engine) process(t testing.TB, namespace, pod string) (containerID string, pid int) {
	t.Helper()
	uri := e.Kubectl(t, "get", "pod", pod, "--namespace", namespace, "--output", "jsonpath={.status.containerStatuses[0].containerID}")
	containerID = strings.TrimPrefix(uri, "containerd://")
	processes, err := e.cluster.ctr("tasks", "ps", containerID)
	rig.Must(t, err)
	pid, err = strconv.Atoi(strings.Fields(processes[strings.LastIndex(processes, "\n"):])[0])
	rig.Must(t, err)
	return containerID, pid
}
