//go:build e2e

package kuberig

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

func (e *Engine) clues(t testing.TB, name string) []drivers.Clue {
	t.Helper()
	id := strings.TrimPrefix(e.Kubectl(t, "get", "pod", name, "--output", "jsonpath={.status.containerStatuses[0].containerID}"), "containerd://")
	processes, err := rig.Command(nil, "", "ctr", "--address", filepath.Join(e.cluster.dir, "containerd.sock"), "--namespace", "k8s.io", "tasks", "ps", id)
	rig.Must(t, err)
	pid, err := strconv.Atoi(strings.Fields(processes[strings.LastIndex(processes, "\n"):])[0])
	rig.Must(t, err)
	return []drivers.Clue{{Name: name}, {Pod: name}, {ContainerID: id}, {PID: pid}}
}
