package libvirt

import (
	"fmt"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/schema"
)

// state is libvirt's own state of a domain, with the reason that libvirt gives for it.
type state struct {
	virt.DomainState
	reason int32
}

func (c *connection) state(dom virt.Domain) (state, error) {
	code, reason, err := c.DomainGetState(dom, 0)
	return state{virt.DomainState(code), reason}, err
}

func (s state) phase() (phase schema.Phase, detail string) {
	switch s.DomainState {
	case virt.DomainRunning, virt.DomainBlocked:
		return schema.Running, ""
	case virt.DomainShutdown:
		return schema.Stopping, "shutting down"
	case virt.DomainPmsuspended:
		return schema.Paused, "the guest went to sleep"
	case virt.DomainCrashed:
		return schema.Failed, "the guest crashed"
	case virt.DomainPaused:
		return pausedPhase(virt.DomainPausedReason(s.reason))
	case virt.DomainShutoff:
		if virt.DomainShutoffReason(s.reason) == virt.DomainShutoffCrashed {
			return schema.Suspended, "shut off after a crash"
		}
		return schema.Suspended, ""
	default:
		return schema.Unknown, fmt.Sprintf("libvirt reports state %d", s.DomainState)
	}
}

func pausedPhase(reason virt.DomainPausedReason) (phase schema.Phase, detail string) {
	switch reason {
	case virt.DomainPausedStartingUp:
		return schema.Starting, "QEMU is starting"
	case virt.DomainPausedShuttingDown:
		return schema.Stopping, "shutting down"
	case virt.DomainPausedCrashed:
		return schema.Failed, "the guest crashed"
	case virt.DomainPausedMigration, virt.DomainPausedPostcopy, virt.DomainPausedSave, virt.DomainPausedDump, virt.DomainPausedSnapshot:
		return schema.Running, "paused by libvirt for a migration, save, dump or snapshot"
	case virt.DomainPausedIoerror:
		return schema.Paused, "libvirt froze it after a disk error"
	case virt.DomainPausedWatchdog:
		return schema.Paused, "its watchdog froze it"
	default:
		return schema.Paused, ""
	}
}
