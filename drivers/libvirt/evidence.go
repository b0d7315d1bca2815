package libvirt

import (
	"context"
	"regexp"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/internal/exhibit"
)

var _ drivers.Witness = (*driver)(nil)

const liveDescription = "the running domain's description"

func (d *driver) Stakes() drivers.Stakes {
	return drivers.Stakes{Saves: liveDescription, Loses: "memory and open connections; libvirt cannot see a guest's process list"}
}

// Perishable saves the running domain's XML. Unlike the definition, it has the devices that were plugged in
// since the start.
func (d *driver) Perishable(_ context.Context, sb drivers.Sandbox) ([]drivers.Exhibit, error) {
	return []drivers.Exhibit{d.xmlExhibit(drivers.Exhibit{File: "running.xml", About: liveDescription}, sb, 0)}, nil
}

func (d *driver) Lasting(sb drivers.Sandbox) []drivers.Exhibit {
	return []drivers.Exhibit{
		d.xmlExhibit(drivers.Exhibit{File: "description.xml", About: exhibit.Description.About}, sb, virt.DomainXMLInactive),
		exhibit.Unavailable(exhibit.Images, "a domain has disks, which its description names"),
		exhibit.Unavailable(exhibit.Log, "libvirt does not serve logs; look in /var/log/libvirt/qemu on the hypervisor"),
		exhibit.Unavailable(exhibit.Changes, "libvirt cannot see into a guest's disks"),
	}
}

// xmlExhibit asks for the XML without the secure flag, so libvirt leaves out the passwords that it knows of.
func (d *driver) xmlExhibit(e drivers.Exhibit, sb drivers.Sandbox, flags virt.DomainXMLFlags) drivers.Exhibit {
	return exhibit.Bytes(e, func(ctx context.Context) ([]byte, error) {
		return query(ctx, d, func(c *connection) ([]byte, error) {
			dom, err := c.lookup(sb.Ref)
			if err != nil {
				return nil, err
			}
			text, err := c.DomainGetXMLDesc(dom, flags)
			return []byte(redactXML(text)), err
		})
	})
}

// redactXML removes the values that libvirt passes unchanged to QEMU or to the guest, because they often
// contain variables and passwords. It uses regular expressions because encoding/xml would not keep the rest
// of the text as libvirt wrote it.
func redactXML(text string) string {
	attributes := regexp.MustCompile(`(<(?:[\w.-]+:)?(?:env|arg|property)\s[^>]*?\bvalue=|\bpasswd=)(?:'[^']*'|"[^"]*")`)
	elements := regexp.MustCompile(`(<(?:[\w.-]+:)?(?:env|initenv|initarg|cmdline|entry|cookie|password)(?:\s[^>]*[^/>])?>)[^<]+`)
	text = attributes.ReplaceAllString(text, "${1}'"+exhibit.LeftOut+"'")
	return elements.ReplaceAllString(text, "${1}"+exhibit.LeftOut)
}
