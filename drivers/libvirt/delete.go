package libvirt

import (
	"context"
	"fmt"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
)

func (d *driver) Delete(ctx context.Context, sb drivers.Sandbox) error {
	return d.command(ctx, func(c *connection) error { return ignore(c.delete(sb), virt.ErrNoDomain) })
}

// delete removes the definition last, so that an interrupted delete can be repeated.
func (c *connection) delete(sb drivers.Sandbox) error {
	dom, now, err := c.inspect(sb.Ref)
	if err != nil {
		return drivers.NoEffect(err)
	}
	volumes, err := c.ownVolumes(dom)
	if err != nil {
		return drivers.NoEffect(fmt.Errorf("cannot tell which of its disks other domains use, so nothing was deleted: %w", err))
	}
	if now.Version != sb.Version {
		return drivers.ErrStale
	}
	if now.Transient != "" && len(volumes) > 0 {
		if err := c.makePersistent(dom.Domain); err != nil {
			return err
		}
	}
	if err := c.destroy(dom.Domain); err != nil {
		return err
	}
	for _, volume := range volumes {
		if err := ignore(c.StorageVolDelete(volume, virt.StorageVolDeleteNormal), virt.ErrNoStorageVol); err != nil {
			return fmt.Errorf("deleting the volume %s in pool %s: %w", volume.Name, volume.Pool, err)
		}
	}
	return c.DomainUndefineFlags(dom.Domain,
		virt.DomainUndefineManagedSave|virt.DomainUndefineSnapshotsMetadata|virt.DomainUndefineCheckpointsMetadata|virt.DomainUndefineNvram)
}

func (c *connection) makePersistent(dom virt.Domain) error {
	text, err := c.DomainGetXMLDesc(dom, virt.DomainXMLInactive)
	if err == nil {
		_, err = c.DomainDefineXML(text)
	}
	return err
}
