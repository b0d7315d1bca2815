package podman

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/syslog"
	"os"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/schema"
)

const (
	// hookTimeout is how long the hook waits for the service before it refuses a start.
	hookTimeout = 10 * time.Second
	// probeKey is the annotation and the label of a probe, which is a container that only
	// tests the guard. The value is the probe's name.
	probeKey = "io.github.sandhold.probe"
	// managerKey is the annotation that says which tool runs a container. Podman sets it to
	// "libpod", unless the container was given another value.
	managerKey = "io.container.manager"
)

// errProbe is the hook's answer to a probe. Other versions of sandhold look for these words.
var errProbe = errors.New("sandhold: the guard is in force")

// hookState is what an OCI runtime tells a hook about the container.
type hookState struct {
	ID          string            `json:"id"`
	Annotations map[string]string `json:"annotations"`
}

// RunGuard is the OCI hook. Its one argument is the service's endpoint, and stdin has the
// container's state. An error refuses the start. The hook refuses a held container, and also
// any container of Podman's whose name or markers it cannot read.
func RunGuard(ctx context.Context, args []string, stdin io.Reader, _ func(string) string) error {
	if len(args) != 1 {
		return errors.New("the Podman guard takes one argument: unix:///PATH of the service")
	}
	endpoint, err := localEndpoint(args[0])
	if err != nil {
		return err
	}
	// Read the state even if it is not needed. crun fails the start if a hook exits before crun has written it.
	var state hookState
	err = json.NewDecoder(stdin).Decode(&state)
	// Every user's Podman runs root's hook, but root's holds do not apply to other users' containers.
	if uidMap, _ := os.ReadFile("/proc/self/uid_map"); endpoint.String() == rootfulHost && rootless(string(uidMap)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("sandhold: cannot read the container's state from the runtime: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	refusal := judge(ctx, endpoint, state)
	if refusal != nil && !errors.Is(refusal, errProbe) {
		logRefusal(refusal)
	}
	return refusal
}

// judge returns why the container must not start, or nil.
func judge(ctx context.Context, endpoint moby.Endpoint, state hookState) error {
	probe := state.Annotations[probeKey]
	name, found := nameFromConmon(state.ID)
	switch {
	case found:
	case state.ID == "" && probe != "": // An install runs the hook once by itself, with no container.
		name = probe
	case state.Annotations[managerKey] == "libpod":
		return cannotTell(fmt.Errorf("cannot find the name of container %s, because no conmon of Podman's runs this hook", state.ID))
	default: // CRI-O and Buildah can read the same folder of hooks. Their containers are never held.
		return nil
	}

	engine, err := connect(endpoint)
	if err != nil {
		return err
	}
	defer engine.Close()
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: name, NativeID: state.ID}}
	veto, err := engine.Veto(ctx, func(markers []moby.Marker) (string, error) {
		return moby.StartVeto(schema.Podman, sb, moby.Records(markers)), nil
	})
	switch {
	case err != nil:
		return cannotTell(err)
	case veto != "":
		return errors.New(veto)
	case name == probe: // Any container can have this annotation, so it may add a refusal but never lift one.
		return errProbe
	}
	return nil
}

func cannotTell(cause error) error {
	return fmt.Errorf("sandhold: cannot tell whether this container is held: %w", cause)
}

// logRefusal writes to the system's log, if there is one, because crun discards what a hook prints.
func logRefusal(refusal error) {
	if log, err := syslog.New(syslog.LOG_WARNING|syslog.LOG_USER, "sandhold"); err == nil {
		fmt.Fprint(log, strings.TrimPrefix(refusal.Error(), "sandhold: "))
		_ = log.Close()
	}
}

// rootless reports whether a uid_map is that of rootless Podman, which maps root to a range of one user.
func rootless(uidMap string) bool {
	fields := strings.Fields(uidMap)
	return len(fields) >= 3 && fields[0] == "0" && fields[2] == "1"
}

func localEndpoint(host string) (moby.Endpoint, error) {
	endpoint, err := moby.ParseEndpoint(host)
	if _, local := endpoint.Socket(); err == nil && !local {
		err = fmt.Errorf("the guard must run on the same machine as Podman: install it on that machine, not through %s", endpoint)
	}
	return endpoint, err
}
