package podman

import (
	"fmt"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// unitPatience is how long a systemd unit may take from creating a container to starting it.
const unitPatience = time.Minute

func runByUnit(sb drivers.Sandbox) bool { return strings.HasPrefix(sb.Owner, "systemd unit ") }

// freshFromUnit reports whether a systemd unit has just created the container, which does not run.
// If such a container has never been started, the driver treats it as not existing yet.
//
// A unit with Restart= makes a new container for each try that the guard refuses, and removes it
// at once. A hold would otherwise write a marker for each, until Podman has no locks left.
func freshFromUnit(sb drivers.Sandbox) bool {
	return runByUnit(sb) && sb.Stopped() && time.Since(sb.Created) < unitPatience
}

// warnOfUnit says how the container of a systemd unit can be lost in spite of a hold.
//
// sandhold never stops such a container, so a hold freezes it. But a Quadlet unit removes its
// container whenever the unit stops, and no guard can refuse that.
func warnOfUnit(sb *drivers.Sandbox) {
	if !runByUnit(*sb) {
		return
	}
	deletes := "may delete" // The unit of a pod removes containers that have no --rm to show it.
	if sb.Transient != "" {
		deletes = "deletes"
		sb.Transient = sb.Owner + " deletes it whenever the unit stops or restarts, frozen or not"
	}
	if sb.Phase == schema.Paused {
		sb.Warnings = append(sb.Warnings, fmt.Sprintf(
			"a reboot, or a stop or restart of %s, %s this frozen container; to keep a copy of its files, run: %s",
			sb.Owner, deletes, text.Command("podman", "export", "--output", sb.Name+".tar", sb.Name)))
	}
}
