//go:build e2e

// Package containerrig boots private Docker and Podman engines.
package containerrig

import (
	"archive/tar"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// Image is in every engine, and in Env as RIG_IMAGE. It has busybox's tools, and its
// command runs until SIGTERM.
const Image = "localhost/rig:1"

// Kinds returns every container engine.
func Kinds() []rig.Kind {
	return []rig.Kind{
		{Name: "docker", Driver: schema.Docker, Boot: func(t testing.TB) rig.Engine { return Docker(t) }},
		{Name: "podman-4", Driver: schema.Podman, Boot: func(t testing.TB) rig.Engine { return Podman(t, 4) }},
		{Name: "podman-5", Driver: schema.Podman, Boot: func(t testing.TB) rig.Engine { return Podman(t, 5) }},
	}
}

// Engine is a Docker daemon or a Podman service. Their clients take the same commands.
type Engine struct {
	// When it goes down, Docker takes its containers with it. Podman does not.
	*rig.Service
	// Dir has all that the engine stores, and Socket is where it listens.
	Dir, Socket string

	driver schema.Driver
	open   func(schema.Target, func(string) string) (drivers.Driver, error)
	env    []string
	client string
	// clientEnv is for the client and the server. Podman's needs no service.
	clientEnv []string
	// fixedPolicy is set if the engine cannot change a container's restart policy.
	fixedPolicy bool
}

var _ interface {
	rig.Engine
	rig.Daemon
} = (*Engine)(nil)

func (e *Engine) boot(t testing.TB, env []string, server ...string) {
	t.Helper()
	e.Service = rig.NewService(func() *rig.Server { return rig.Serve(t, env, server...) }, e.ping)
	e.env = append(e.env, "RIG_IMAGE="+Image, "RIG_CLIENT="+e.client)
	e.Up(t)
	_, err := rig.Command(e.clientEnv, rootFS(t), e.client, "import", "--change", `CMD ["/bin/idle"]`, "-", Image)
	rig.Must(t, err)
}

func rootFS(t testing.TB) string {
	t.Helper()
	busybox, err := os.ReadFile("/bin/busybox")
	rig.Must(t, err)
	tools, err := rig.Command(nil, "", "/bin/busybox", "--list")
	rig.Must(t, err)

	var archive strings.Builder
	w := tar.NewWriter(&archive)
	add := func(header tar.Header, content string) {
		header.Mode, header.Size = 0o755, int64(len(content))
		rig.Must(t, w.WriteHeader(&header))
		_, err := w.Write([]byte(content))
		rig.Must(t, err)
	}
	add(tar.Header{Name: "bin/"}, "")
	add(tar.Header{Name: "tmp/"}, "")
	add(tar.Header{Name: "bin/busybox"}, string(busybox))
	add(tar.Header{Name: "bin/idle"}, "#!/bin/sh\ntrap 'exit 0' TERM\nwhile :; do sleep 3600 & wait; done\n")
	for tool := range strings.FieldsSeq(tools) {
		if tool != "busybox" {
			add(tar.Header{Name: "bin/" + tool, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, "")
		}
	}
	rig.Must(t, w.Close())
	return archive.String()
}

// Try runs the engine's own client.
func (e *Engine) Try(args ...string) (string, error) {
	return rig.Command(e.clientEnv, "", append([]string{e.client}, args...)...)
}

// Client is Try for a command that must succeed.
func (e *Engine) Client(t testing.TB, args ...string) string {
	t.Helper()
	output, err := e.Try(args...)
	rig.Must(t, err)
	return output
}

// Run starts a container and returns its ID. The arguments end with the image and its command.
func (e *Engine) Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	return e.Client(t, append([]string{"run", "--detach", "--network=none", "--name", name}, args...)...)
}

// Compose runs Docker's Compose on this engine, with the given text as its file.
func (e *Engine) Compose(t testing.TB, file string, args ...string) (string, error) {
	t.Helper()
	env := []string{"DOCKER_HOST=unix://" + e.Socket, "DOCKER_CONFIG=" + filepath.Join(e.Dir, "client"), "RIG_IMAGE=" + Image}
	return rig.Command(env, file, append([]string{rig.Tool(t, "compose/bin/docker-compose"), "--file", "-"}, args...)...)
}

// Field returns what the client's inspect gives for a template.
func (e *Engine) Field(t testing.TB, name, template string) string {
	t.Helper()
	return e.Client(t, "container", "inspect", "--format", template, name)
}

// Volumes returns the names of the volumes that pass the client's flags.
func (e *Engine) Volumes(t testing.TB, flags ...string) []string {
	t.Helper()
	return strings.Fields(e.Client(t, append([]string{"volume", "ls", "--quiet"}, flags...)...))
}

// Env implements [rig.Engine]. RIG_CLIENT is the client of the engine's own version.
func (e *Engine) Env() []string { return slices.Clone(e.env) }

// Open implements [rig.Engine].
func (e *Engine) Open(t testing.TB) drivers.Driver {
	t.Helper()
	return e.OpenAt(t, "")
}

// OpenAt opens the engine's driver for another host, such as a proxy of the engine.
func (e *Engine) OpenAt(t testing.TB, host string) drivers.Driver {
	t.Helper()
	d, err := e.open(schema.Target{Driver: e.driver, Host: host}, rig.Lookup(e.env))
	rig.Must(t, err)
	return d
}

// Declaration implements [rig.Engine].
func (e *Engine) Declaration(name string) map[string]any {
	return map[string]any{"target": string(e.driver), "name": name}
}

// Create implements [rig.Engine].
func (e *Engine) Create(t testing.TB, name string) {
	t.Helper()
	e.Run(t, name, Image)
}

// Profile implements [rig.Engine].
func (e *Engine) Profile() drivertest.Profile {
	if e.fixedPolicy {
		return drivertest.Profile{Clues: e.clues}
	}
	return drivertest.Profile{Clues: e.clues, CreateArmed: func(t testing.TB, name string) { e.Run(t, name, "--restart=always", Image) }}
}

// Start implements [rig.Engine].
func (e *Engine) Start(_ testing.TB, name string) error {
	_, err := e.Try("start", name)
	return err
}

// Running implements [rig.Engine].
func (e *Engine) Running(t testing.TB, name string) bool {
	t.Helper()
	// The state in Podman 4's ps is prose, such as "Up 3 seconds".
	seen, err := e.Try("container", "inspect", "--format", "{{.Name}} {{.State.Status}}", name)
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "no such container") {
		return false
	}
	rig.Must(t, err)
	return slices.Contains([]string{name + " running", name + " restarting", name + " stopping"}, strings.TrimPrefix(seen, "/"))
}

// Remove implements [rig.Engine].
func (e *Engine) Remove(t testing.TB, name string) {
	t.Helper()
	e.Client(t, "rm", "--force", name)
}

// DropMarker implements [rig.Engine].
func (e *Engine) DropMarker(t testing.TB, name string) {
	t.Helper()
	for _, volume := range e.Volumes(t, "--filter", "label=io.github.sandhold.name="+name) {
		e.Client(t, "volume", "rm", volume)
	}
}

// Write implements [rig.Engine].
func (e *Engine) Write(t testing.TB, name, word string) {
	t.Helper()
	e.Client(t, "exec", name, "/bin/sh", "-c", `echo "$0" >/word`, word)
}

// Read implements [rig.Engine].
func (e *Engine) Read(t testing.TB, name string) string {
	t.Helper()
	return e.Client(t, "exec", name, "/bin/cat", "/word")
}

func (e *Engine) ping() error {
	_, err := rig.Command(nil, "", "curl", "--fail", "--silent", "--show-error", "--unix-socket", e.Socket, "http://engine/_ping")
	return err
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}
