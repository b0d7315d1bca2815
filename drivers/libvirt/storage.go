package libvirt

import (
	"encoding/xml"
	"fmt"
	"maps"
	"path"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
)

// inventory lists the volumes of the active storage pools. libvirt's protocol can remove no other storage.
type inventory struct {
	bySource map[source]virt.StorageVol
	// backing are the images that volumes are overlays on.
	backing []source
}

// key returns one spelling for all the ways to name the same source.
func (s source) key() source {
	if s.path() != "" {
		return source{File: path.Clean(s.path())}
	}
	return source{Pool: s.Pool, Volume: s.Volume}
}

// ownVolumes returns the volumes that dom writes to and that nothing else uses.
func (c *connection) ownVolumes(dom domain) ([]virt.StorageVol, error) {
	inv, err := c.inventory()
	if err != nil {
		return nil, err
	}
	others, err := c.survey()
	if err != nil {
		return nil, err
	}

	own, shared := map[string]virt.StorageVol{}, inv.backing
	for _, disk := range dom.disks() {
		if !disk.writable() || disk.Shareable != nil || disk.Transient != nil {
			shared = append(shared, disk.Source)
		} else if volume, ok := inv.bySource[disk.Source.key()]; ok {
			own[volume.Key] = volume
		}
	}
	for _, other := range others {
		if other.UUID == dom.UUID {
			continue
		}
		for _, disk := range other.disks() {
			for l := &disk.layer; l != nil; l = l.Backing {
				shared = append(shared, l.Source)
			}
		}
	}
	for _, s := range shared {
		delete(own, inv.bySource[s.key()].Key)
	}
	return slices.Collect(maps.Values(own)), nil
}

func (c *connection) inventory() (inventory, error) {
	inv := inventory{bySource: map[source]virt.StorageVol{}}
	pools, _, err := c.ConnectListAllStoragePools(1, virt.ConnectListStoragePoolsActive)
	if err != nil {
		return inv, ignore(err, virt.ErrNoSupport) // The daemon has no storage driver.
	}
	for _, pool := range pools {
		if err := c.addPool(&inv, pool); err != nil {
			return inv, fmt.Errorf("reading the pool %s: %w", pool.Name, err)
		}
	}
	return inv, nil
}

func (c *connection) addPool(inv *inventory, pool virt.StoragePool) error {
	if err := c.StoragePoolRefresh(pool, 0); err != nil {
		return err
	}
	volumes, _, err := c.StoragePoolListAllVolumes(pool, 1, 0)
	if err != nil {
		return err
	}
	for _, volume := range volumes {
		text, err := c.StorageVolGetXMLDesc(volume, 0)
		if is(err, virt.ErrNoStorageVol) {
			continue
		} else if err != nil {
			return err
		}
		var paths struct {
			Target  string `xml:"target>path"`
			Backing string `xml:"backingStore>path"`
		}
		if err := xml.Unmarshal([]byte(text), &paths); err != nil {
			return err
		}
		inv.bySource[source{Pool: volume.Pool, Volume: volume.Name}] = volume
		if paths.Target != "" {
			inv.bySource[source{File: paths.Target}.key()] = volume
		}
		if paths.Backing != "" {
			inv.backing = append(inv.backing, source{File: paths.Backing})
		}
	}
	return nil
}
