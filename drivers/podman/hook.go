package podman

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/schema"
)

const (
	hookTimeout = 10 * time.Second
	// probeKey is the annotation and the label of a container that only tests the guard.
	// Its value is that container's name.
	probeKey = "io.github.sandhold.probe"
)

var errProbe = errors.New("sandhold: the guard is in force")

// hookState is what an OCI runtime tells a hook.
type hookState struct {
	ID          string            `json:"id"`
	Bundle      string            `json:"bundle"`
	Annotations map[string]string `json:"annotations"`
}

// RunGuard is the OCI hook. Its one argument is the service's endpoint, and stdin has the
// container's state. An error refuses the start, as does any failure to read the markers.
func RunGuard(ctx context.Context, args []string, stdin io.Reader, _ func(string) string) error {
	if len(args) != 1 {
		return errors.New("the Podman guard takes one argument: unix:///PATH of the service")
	}
	endpoint, err := localEndpoint(args[0])
	if err != nil {
		return err
	}
	// Every user's Podman reads the system's hooks, but root's markers are not about their containers.
	if uidMap, _ := os.ReadFile("/proc/self/uid_map"); endpoint.String() == rootfulHost && rootless(string(uidMap)) {
		return nil
	}
	var state hookState
	if err := json.NewDecoder(stdin).Decode(&state); err != nil {
		return fmt.Errorf("sandhold: cannot read the container's state from the runtime: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	return judge(ctx, endpoint, state)
}

func judge(ctx context.Context, endpoint moby.Endpoint, state hookState) error {
	engine, err := connect(endpoint)
	if err != nil {
		return err
	}
	defer engine.Close()
	// Podman has the container locked, and would not answer about it. Volumes are free.
	name, err := storedName(state)
	if err != nil {
		return fmt.Errorf("sandhold: cannot tell whether this container is held: %w", err)
	}
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: name, NativeID: state.ID}}
	veto, err := engine.Veto(ctx, func(markers []moby.Marker) (string, error) {
		return moby.StartVeto(schema.Podman, sb, moby.Records(markers)), nil
	})
	if err != nil {
		return fmt.Errorf("sandhold: cannot tell whether this container is held: %w", err)
	}
	if veto != "" {
		return errors.New(veto)
	}
	// Any container can have the annotation, so it only ever adds a refusal. If the probe's
	// name was not found, holds do not follow names here, and the guard must not count as verified.
	if probe := state.Annotations[probeKey]; probe != "" && (state.Bundle == "" || sb.Name == probe) {
		return errProbe
	}
	return nil
}

// storedName finds the container in the index of Podman's storage, which lies above the
// bundle, DRIVER-containers/ID/userdata, and is replaced atomically.
func storedName(state hookState) (string, error) {
	if state.Bundle == "" {
		return "", nil
	}
	dir := filepath.Dir(filepath.Dir(state.Bundle))
	for _, index := range []string{"containers.json", "volatile-containers.json"} {
		text, err := os.ReadFile(filepath.Join(dir, index))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", err
		}
		var containers []struct {
			ID    string
			Names []string
		}
		if err := json.Unmarshal(text, &containers); err != nil {
			return "", fmt.Errorf("%s in %s: %w", index, dir, err)
		}
		for _, c := range containers {
			if c.ID == state.ID && len(c.Names) > 0 {
				return c.Names[0], nil
			}
		}
	}
	return "", nil // Buildah runs these hooks too, with bundles elsewhere.
}

// rootless reports whether a uid_map is that of rootless Podman, whose root is one user.
func rootless(uidMap string) bool {
	fields := strings.Fields(uidMap)
	return len(fields) >= 3 && fields[0] == "0" && fields[2] == "1"
}

func localEndpoint(host string) (moby.Endpoint, error) {
	endpoint, err := moby.ParseEndpoint(host)
	if _, local := endpoint.Socket(); err == nil && !local {
		err = fmt.Errorf("the guard runs beside Podman: install it on that machine, not through %s", endpoint)
	}
	return endpoint, err
}
