package moby

import (
	"regexp"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
)

// Compose's labels decide what a group's mode passes over, and the order of starts and
// stops. Nothing that a hold does depends on them.
const (
	composeProjectLabel   = "com.docker.compose.project"
	composeServiceLabel   = "com.docker.compose.service"
	composeOneOffLabel    = "com.docker.compose.oneoff"
	composeDependsOnLabel = "com.docker.compose.depends_on"
	composeImageLabel     = "com.docker.compose.image"
)

// deployPatience is how long an unstarted replacement counts as a sign that Compose is deploying. The
// limit is needed because a failed deploy leaves its replacements behind.
const deployPatience = 10 * time.Minute

var replacementName = regexp.MustCompile(`^[0-9a-f]{12}_(.+)$`)

// ReplacedName returns NAME for ID_NAME, which is what Compose calls a replacement until
// the old container is gone. If Compose fails in between, its next run may start the
// replacement under that name.
func ReplacedName(name string) (replaced string, ok bool) {
	parts := replacementName.FindStringSubmatch(name)
	if parts == nil {
		return "", false
	}
	return parts[1], true
}

// composed reports whether Compose or podman-compose made a container. The project's label
// does not show that, since Compose also puts it on the images that it builds.
func composed(labels map[string]string) bool {
	return labels["com.docker.compose.config-hash"] != "" || labels["io.podman.compose.config-hash"] != ""
}

var serviceLabels = []string{composeProjectLabel, composeServiceLabel}

func placeInProject(c *Container) {
	c.Project = c.Labels[composeProjectLabel]
	if c.Project != "" && c.Labels[composeServiceLabel] != "" {
		c.ReplicaLabels = serviceLabels
	}
	if replaced, ok := ReplacedName(c.Name); ok {
		c.Exempt = "it is Compose's temporary replacement for " + replaced
		c.Interim = time.Since(c.unstartedSince) < deployPatience
	} else if isOneOff(*c) {
		c.Exempt = "it is a one-off container"
	}
}

func isOneOff(c Container) bool { return c.ownLabels[composeOneOffLabel] == "True" }

// service is one service of one project.
type service struct{ project, name string }

// dependency is one entry of a service's depends_on.
type dependency struct {
	on     service
	awaits drivers.Milestone
}

var conditions = map[string]drivers.Milestone{
	"service_healthy":                drivers.MilestoneHealthy,
	"service_completed_successfully": drivers.MilestoneCompleted,
}

// dependencies reads the label, a list of SERVICE[:CONDITION[:RESTART]].
func dependencies(c Container) []dependency {
	label := c.ownLabels[composeDependsOnLabel]
	if c.Project == "" || label == "" {
		return nil
	}
	var all []dependency
	for entry := range strings.SplitSeq(label, ",") {
		name, rest, _ := strings.Cut(entry, ":")
		condition, _, _ := strings.Cut(rest, ":")
		all = append(all, dependency{on: service{c.Project, name}, awaits: conditions[condition]})
	}
	return all
}

// composeJobs are the services that must complete before other services start, such as migrations.
type composeJobs map[service]bool

func (jobs composeJobs) learnFrom(c Container) {
	for _, d := range dependencies(c) {
		if d.awaits == drivers.MilestoneCompleted {
			jobs[d.on] = true
		}
	}
}

func (jobs composeJobs) exempt(sb *drivers.Sandbox) {
	if sb.Exempt == "" && jobs[service{sb.Project, sb.Labels[composeServiceLabel]}] {
		sb.Exempt = "other services wait for it to complete"
	}
}
