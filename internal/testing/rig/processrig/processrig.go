// Package processrig gives a test a root folder of its own for the process driver.
// It needs only Go and sh.
package processrig

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/drivers/process"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// Kinds returns the one kind of process engine.
func Kinds() []rig.Kind {
	return []rig.Kind{{Name: "process", Driver: schema.Process, Boot: boot}}
}

type engine struct{ dir string }

func boot(t testing.TB) rig.Engine {
	dir, err := filepath.EvalSymlinks(rig.Dir(t))
	rig.Must(t, err)
	e := engine{dir}
	t.Cleanup(func() { e.killAll(t) })
	return e
}

// killAll stops every sandbox under the root, whoever created it.
func (e engine) killAll(t testing.TB) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	d := e.Open(t)
	snapshot, err := d.Observe(ctx, nil)
	rig.Must(t, err)
	for _, sb := range snapshot.Sandboxes {
		if err := d.Suspend(ctx, sb, 0); err != nil {
			t.Errorf("stopping %s: %v", sb.Name, err)
		}
	}
}

func (e engine) Env() []string { return []string{"XDG_STATE_HOME=" + filepath.Join(e.dir, "state")} }

func (e engine) Open(t testing.TB) drivers.Driver {
	d, err := process.Open(schema.Target{Driver: schema.Process}, rig.Lookup(append(e.Env(), "PATH="+os.Getenv("PATH"))))
	rig.Must(t, err)
	return d
}

func (e engine) Profile() drivertest.Profile {
	return drivertest.Profile{Conditional: true, Clues: e.clues}
}

func (e engine) workdir(name string) string { return filepath.Join(e.dir, "work", name) }

func command() []string { return []string{"sh", "-c", "while :; do sleep 1; done"} }

func (e engine) Declaration(name string) map[string]any {
	return map[string]any{"target": "process", "command": command(), "workdir": e.workdir(name)}
}

func (e engine) Create(t testing.TB, name string) {
	t.Helper()
	creator, _ := drivers.As[drivers.Creator](e.Open(t))
	rig.Must(t, creator.Create(t.Context(), schema.Sandbox{
		Address: schema.Address{Target: "process", Name: name}, Command: command(), Workdir: e.workdir(name),
	}))
	rig.Must(t, e.Start(t, name))
}

// find goes by the workdir, so that the rig's name for a sandbox outlasts a rename.
func (e engine) find(t testing.TB, name string) drivers.Sandbox {
	t.Helper()
	sb, err := e.Open(t).Inspect(t.Context(), drivers.Ref{Name: name, NativeID: e.workdir(name)})
	rig.Must(t, err)
	return sb
}

// Start goes through the driver, which is this engine's only client and judges no hold.
func (e engine) Start(t testing.TB, name string) error {
	return e.Open(t).Resume(t.Context(), e.find(t, name))
}

func (e engine) Running(t testing.TB, name string) bool {
	t.Helper()
	return RunsIn(t, e.workdir(name))
}

func (e engine) Remove(t testing.TB, name string) {
	t.Helper()
	rig.Must(t, e.Open(t).Delete(t.Context(), e.find(t, name)))
}

func (e engine) DropMarker(t testing.TB, name string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(e.Open(t).Info().Endpoint, "markers", "*"))
	rig.Must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		rig.Must(t, err)
		if r := drivers.DecodeMarker(string(text), drivers.Ref{}, file)[0]; r.Name == name || r.NativeID == e.workdir(name) {
			rig.Must(t, os.Remove(file))
		}
	}
}

func (e engine) Write(t testing.TB, name, word string) {
	t.Helper()
	rig.Must(t, os.WriteFile(filepath.Join(e.workdir(name), "word"), []byte(word), 0o600))
}

func (e engine) Read(t testing.TB, name string) string {
	t.Helper()
	word, err := os.ReadFile(filepath.Join(e.workdir(name), "word"))
	rig.Must(t, err)
	return strings.TrimSpace(string(word))
}
