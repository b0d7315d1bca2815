// Package kinds is the table of drivers: their names, and what each accepts in the files.
// It imports no driver, so that reading files needs no engine's SDK.
package kinds

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// table has a line for each driver's folder in drivers/.
var table = []Kind{
	{Name: "process", Fields: []string{"command", "workdir", "maxAge", "deleteAfterSuspended"}},
	{Name: "docker", Fields: []string{"context", "match", "maxAge", "deleteAfterSuspended"}, host: checkEngineHost, ContextIsHost: true},
	{Name: "podman", Fields: []string{"match", "maxAge", "deleteAfterSuspended"}, host: checkEngineHost},
	{Name: "kubernetes", Fields: []string{"context", "namespace", "claim", "match", "claimLabels", "podLabels", "namespaceLabels", "maxAge", "deleteAfterSuspended"}, host: checkClusterHost, DNSNames: true},
	{Name: "libvirt", Fields: []string{"match"}, host: checkLibvirtHost},
}

// Kind is one driver.
type Kind struct {
	// Name is also the name of its folder, and of its default target.
	Name string
	// Fields lists the optional fields of the files that this driver takes. Fields that every driver takes
	// are not listed. A driver that takes command or workdir requires them.
	Fields []string
	// ContextIsHost is set if a context names the host, so that a target cannot have both.
	ContextIsHost bool
	// DNSNames is set if a sandbox's name must be one that Kubernetes allows.
	DNSNames bool
	// host checks a target's host. It is nil for a driver that runs on this machine only.
	host func(*url.URL) error
}

// Takes reports whether the field is one of k.Fields.
func (k Kind) Takes(field string) bool { return slices.Contains(k.Fields, field) }

// Find returns the kind with that name.
func Find[Name ~string](name Name) (Kind, bool) {
	for _, kind := range table {
		if kind.Name == string(name) {
			return kind, true
		}
	}
	return Kind{}, false
}

// Names returns the name of each kind.
func Names() (names []string) {
	for _, kind := range table {
		names = append(names, kind.Name)
	}
	return names
}

// CheckAllowed fails unless the driver is in allowed. An empty list allows every driver.
func CheckAllowed[Name ~string](driver Name, allowed []Name) error {
	if len(allowed) == 0 || slices.Contains(allowed, driver) {
		return nil
	}
	var names []string
	for _, name := range allowed {
		names = append(names, string(name))
	}
	return fmt.Errorf("this run may not use the %s driver, since --drivers allows only %s", driver, strings.Join(names, ", "))
}

// Takers returns the names of the kinds that take the field.
func Takers(field string) (names []string) {
	for _, kind := range table {
		if kind.Takes(field) {
			names = append(names, kind.Name)
		}
	}
	return names
}
