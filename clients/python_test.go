//go:build e2e

// Package clients_test installs the clients that are not in Go, and runs their tests against the real binary.
package clients_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// workshop is a folder in which pip finds only the wheels that scripts/e2e has fetched.
type workshop struct {
	dir string
	env []string
}

func newWorkshop(t *testing.T) workshop {
	t.Helper()
	if !rig.Chosen(schema.Process) {
		t.Skip("ENGINE does not list process")
	}
	t.Parallel()
	root, err := filepath.Abs("..")
	rig.Must(t, err)
	dir := t.TempDir()
	return workshop{dir, append(os.Environ(), rig.Env(t,
		"ROOT="+root, "TOOLS="+rig.Tool(t, "python/bin"), "PIP_NO_INDEX=1", "PIP_FIND_LINKS="+rig.Tool(t, "python/wheels"),
		"PYTHONDONTWRITEBYTECODE=1", "SANDHOLD="+filepath.Join(dir, "sandhold"), "DESCRIPTORS="+filepath.Join(dir, "api.json"),
	)...)}
}

func (w workshop) run(t *testing.T, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euxc", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = w.dir, w.env, t.Output(), t.Output()
	rig.Must(t, cmd.Run())
}

func TestThePythonClientFromItsWheel(t *testing.T) {
	w := newWorkshop(t)
	descriptors, err := protojson.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{
		protodesc.ToFileDescriptorProto(pb.File_sandhold_v1_report_proto),
		protodesc.ToFileDescriptorProto(pb.File_sandhold_v1_service_proto),
	}})
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(filepath.Join(w.dir, "api.json"), descriptors, 0o600))
	w.run(t, `
		CGO_ENABLED=0 go build -C "$ROOT" -trimpath -buildvcs=false -ldflags '-s -w' -o "$SANDHOLD" ./cmd/sandhold
		"$TOOLS/pip" --quiet wheel --no-deps "$ROOT/clients/python"
		"$TOOLS/python" -m venv --without-pip venv
		"$TOOLS/pip" --quiet --python venv install sandhold-*.whl pytest
		test -f venv/lib/*/site-packages/sandhold/py.typed`)

	// Most of the time goes in waiting for leases, so the two clients wait side by side.
	for _, choice := range []string{"asyncio", "not asyncio"} {
		t.Run(choice, func(t *testing.T) {
			t.Parallel()
			w.run(t, `venv/bin/python -m pytest -q -p no:cacheprovider -k '`+choice+`' "$ROOT/clients/python"`)
		})
	}
}

func TestThePythonClientInstallsFromAGitURL(t *testing.T) {
	newWorkshop(t).run(t, `
		git init --quiet repo
		cp -R "$ROOT/clients" "$ROOT/.gitignore" repo
		git -C repo add .
		git -C repo -c user.name=test -c user.email=test@example.invalid commit --quiet --message 'Add the clients'
		"$TOOLS/python" -m venv --without-pip venv
		"$TOOLS/pip" --quiet --python venv install "git+file://$PWD/repo#subdirectory=clients/python"
		venv/bin/python -c 'import sandhold; sandhold.Client("127.0.0.1:7070").close()'`)
}
