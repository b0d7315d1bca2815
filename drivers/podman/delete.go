package podman

import (
	"context"
	"net/http"

	"github.com/sandhold/sandhold/drivers"
)

// Delete implements [drivers.Driver].
func (d *driver) Delete(ctx context.Context, sb drivers.Sandbox) error {
	return d.DeleteBy(ctx, sb, func(id string) error { return d.remove(ctx, id) })
}

// remove kills and removes a container. It uses Podman's own API. Through the Docker API,
// Podman would first send SIGTERM and wait, and a held container could run its signal handler.
func (d *driver) remove(ctx context.Context, container string) error {
	_, err := d.Raw(ctx, http.MethodDelete, libpod+"/containers/"+container+"?force=true&timeout=0&volumes=true", nil, nil)
	return err
}
