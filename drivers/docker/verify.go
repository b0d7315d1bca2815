package docker

import (
	"context"
	"net/http"
	"strings"

	"github.com/containerd/errdefs"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/moby"
)

// VerifyGuard implements [drivers.Guarder]. It asks for a container that cannot exist. Without a
// guard, the daemon answers that there is no such container. A guard reads the markers and then
// refuses the call.
func (d *driver) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	_, err := d.Resolve(ctx, probeName)
	switch {
	case err == nil || moby.NoSuch("container", err):
		return drivers.GuardStatus{Detail: "the daemon does not consult the guard"}, nil
	case !errdefs.IsPermissionDenied(err):
		return drivers.GuardStatus{}, err
	case !strings.Contains(err.Error(), inForce):
		return drivers.GuardStatus{Detail: err.Error()}, nil
	}
	protects := strings.HasSuffix(err.Error(), protectsStorage)
	return drivers.GuardStatus{
		Verified:        true,
		ProtectsStorage: protects,
		RefusesThaw:     true,
		Detail:          "the authorization plugin refused a probe" + unitAdvice(d.Endpoint(), protects),
	}, nil
}

// probe sends VerifyGuard's question straight to the plugin, and returns its answer.
func (p plugin) probe(ctx context.Context) (string, error) {
	endpoint, err := moby.ParseEndpoint("unix://" + p.socket())
	if err != nil {
		return "", err
	}
	server, err := moby.New(moby.Product{Name: "the guard", StartHint: "see journalctl -u " + p.serviceUnit()}, endpoint)
	if err != nil {
		return "", err
	}
	defer server.Close()
	var answer decision
	question := authzRequest{Method: http.MethodGet, URI: "/containers/" + probeName + "/json"}
	_, err = server.Raw(ctx, http.MethodPost, decisionPath, question, &answer)
	return answer.Msg, err
}
