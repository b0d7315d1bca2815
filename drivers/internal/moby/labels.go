package moby

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/containerd/errdefs"
)

// readLabels fills in who runs the container: its Owner, and its place in a Compose project.
//
// A container inherits the labels of its image. Those must not count, or an image could
// keep its containers from being stopped.
func (d *Driver) readLabels(ctx context.Context, c *Container) error {
	c.ownLabels = c.Labels
	imageGone := false
	// Compose labels a container with its image's ID, which no image can know in advance.
	surelyComposed := c.imageID != "" && c.Labels[composeImageLabel] == c.imageID
	if owner(c.Labels) != "" || composed(c.Labels) && !surelyComposed {
		inherited, err := d.labelsOfImage(ctx, c.imageID)
		if err != nil && !answered(err) { // A missing or hidden image must not keep sandhold from the container.
			return err
		}
		imageGone = errdefs.IsNotFound(err)
		c.ownLabels = maps.Clone(c.Labels)
		maps.DeleteFunc(c.ownLabels, func(key, value string) bool { return inherited[key] == value })
	}
	if !imageGone { // Otherwise the owner's label may have been the image's.
		c.Owner = owner(c.ownLabels)
	}
	if composed(c.ownLabels) {
		placeInProject(c)
	}
	return nil
}

func (d *Driver) labelsOfImage(ctx context.Context, id string) (map[string]string, error) {
	if id == "" {
		return nil, nil // Podman can run a plain folder.
	}
	return d.imageLabels.get(id, func() (map[string]string, error) {
		var image struct {
			Config struct{ Labels map[string]string }
		}
		_, err := d.Raw(ctx, http.MethodGet, "/images/"+id+"/json", nil, &image)
		return image.Config.Labels, err
	})
}

func owner(labels map[string]string) string {
	unit := labels["PODMAN_SYSTEMD_UNIT"]
	switch {
	case labels["openshell.ai/sandbox-id"] != "":
		return "OpenShell"
	case labels["com.docker.swarm.task.id"] != "":
		return "Docker Swarm"
	case labels["io.kubernetes.pod.uid"] != "":
		return "Kubernetes"
	case unit != "" && !strings.HasPrefix(unit, "podman-compose@"): // podman-compose sets this label even without a unit.
		return "systemd unit " + unit
	default:
		return ""
	}
}
