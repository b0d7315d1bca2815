package rig

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sandhold/sandhold/schema"
)

// Locators has the variable by which each engine's own client finds it. Where one is unset,
// sandhold may look for sandboxes on the machine's own engine.
func Locators() map[schema.Driver]string {
	return map[schema.Driver]string{
		schema.Docker: "DOCKER_HOST", schema.Podman: "CONTAINER_HOST", schema.Kubernetes: "KUBECONFIG", schema.Libvirt: "LIBVIRT_DEFAULT_URI",
	}
}

// Env is the environment for running sandhold in a test: PATH, the [Locators] pointed into
// an empty folder, and then more, which may point some of them at the test's engines.
func Env(t testing.TB, more ...string) []string {
	t.Helper()
	empty := Dir(t)
	return slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"),
		"DOCKER_HOST=unix://" + filepath.Join(empty, "docker.sock"),
		"CONTAINER_HOST=unix://" + filepath.Join(empty, "podman.sock"),
		"KUBECONFIG=" + filepath.Join(empty, "kubeconfig"),
		"KUBERNETES_SERVICE_HOST=", // In a pod, it stands in for a kubeconfig that is absent.
		"LIBVIRT_DEFAULT_URI=qemu+unix:///system?socket=" + filepath.Join(empty, "libvirt.sock"),
	}, more)
}
