package libvirt

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
)

// description is the part of a domain's XML that sandhold reads.
type description struct {
	XMLName  xml.Name `xml:"domain"`
	Name     string   `xml:"name"`
	UUID     string   `xml:"uuid"`
	Metadata struct {
		Elements []element `xml:",any"`
	} `xml:"metadata"`
	Disks []disk `xml:"devices>disk"`
}

// element is a child of <metadata>. libvirt keeps one for each namespace.
type element struct {
	XMLName xml.Name
	Text    string `xml:",chardata"`
	// Details has the hold's details, if this element is a marker.
	Details string `xml:"details,attr,omitempty"`
}

type disk struct {
	layer
	Device string `xml:"device,attr"`
	Target struct {
		Dev string `xml:"dev,attr"`
	} `xml:"target"`
	ReadOnly  *struct{} `xml:"readonly"`
	Shareable *struct{} `xml:"shareable"`
	Transient *struct{} `xml:"transient"`
}

// layer is one image in a disk's chain.
type layer struct {
	Source  source `xml:"source"`
	Backing *layer `xml:"backingStore"`
}

type source struct {
	File     string `xml:"file,attr"`
	Dev      string `xml:"dev,attr"`
	Pool     string `xml:"pool,attr"`
	Volume   string `xml:"volume,attr"`
	Protocol string `xml:"protocol,attr"`
	Name     string `xml:"name,attr"`
}

func (s source) path() string { return cmp.Or(s.File, s.Dev) }

func (s source) String() string {
	switch {
	case s.Pool != "":
		return fmt.Sprintf("volume %s in pool %s", s.Volume, s.Pool)
	case s.Protocol != "":
		return s.Protocol + ":" + s.Name
	}
	return s.path()
}

func (d disk) writable() bool {
	return cmp.Or(d.Device, "disk") == "disk" && d.ReadOnly == nil && d.Source.String() != ""
}

func parseDescription(text []byte) (description, error) {
	var d description
	if xml.Unmarshal(text, &d) == nil {
		return d, nil
	}
	d = description{}
	if err := xml.Unmarshal(tidyXML(text), &d); err != nil {
		return d, fmt.Errorf("reading a domain's XML: %w", err)
	}
	return d, nil
}

func (d description) has(namespace string) bool {
	return slices.ContainsFunc(d.Metadata.Elements, func(e element) bool { return e.XMLName.Space == namespace })
}

// owner recognises the managers that would undo a stop, by the metadata that they keep.
func (d description) owner() string {
	for _, e := range d.Metadata.Elements {
		switch namespace := e.XMLName.Space; {
		case strings.HasPrefix(namespace, "http://openstack.org/xmlns/libvirt/nova/"):
			return "OpenStack Nova"
		case strings.HasPrefix(namespace, "http://ovirt.org/vm/"):
			return "oVirt"
		case namespace == "http://kubevirt.io":
			return "KubeVirt"
		}
	}
	return ""
}

// descriptions are the two XML documents of a running domain: live describes it as it runs, and config is the
// definition that it returns to when it stops. They are the same for a domain that is off or transient.
type descriptions struct{ live, config description }

func (ds descriptions) disks() []disk { return slices.Concat(ds.live.Disks, ds.config.Disks) }

func (c *connection) describe(dom virt.Domain) (ds descriptions, err error) {
	if ds.config, err = c.description(dom, virt.DomainXMLInactive); err != nil || dom.ID < 0 {
		return descriptions{ds.config, ds.config}, err
	}
	ds.live, err = c.description(dom, 0)
	return ds, err
}

func (c *connection) description(dom virt.Domain, flags virt.DomainXMLFlags) (description, error) {
	text, err := c.DomainGetXMLDesc(dom, flags)
	if err != nil {
		return description{}, err
	}
	return parseDescription([]byte(text))
}
