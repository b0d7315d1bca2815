package libvirt

import (
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

func TestAnEndpointHasOneSpelling(t *testing.T) {
	for _, c := range []struct{ host, env, want string }{
		{"", "", "qemu:///system"},
		{"", "qemu+unix:///session", "qemu:///session"},
		{"qemu:///system", "xen:///system", "qemu:///system"},
		{"qemu+unix:///system?socket=/var/run/libvirt/libvirt-sock", "", "qemu:///system"},
		{"qemu:///system?socket=/lab//a%26b", "qemu:///session", "qemu+unix:///system?socket=/lab/a%26b"},
		{"qemu://LAB.example:16514/system", "", "qemu+tls://lab.example/system"},
		{"qemu+tcp://[2001:db8::1]:16509/system", "", "qemu+tcp://[2001:db8::1]/system"},
		{"", "qemu+ssh://ops@lab.example:2222/system?keyfile=/key", "qemu+ssh://ops@lab.example:2222/system"},
	} {
		getenv := rig.Lookup([]string{uriEnv + "=" + c.env})
		first, err := resolveEndpoint(c.host, getenv)
		rig.Must(t, err)
		again, err := resolveEndpoint(first.String(), getenv)
		if first.String() != c.want || again.String() != c.want || again.keyFile != first.keyFile {
			t.Errorf("%+v gives %#v, and that as a host %#v, %v", c, first, again, err)
		}
	}
}

func TestATargetNamesNoProgramOrCredential(t *testing.T) {
	for host, want := range map[string]string{
		"qemu+ext:///system?command=/bin/sh":        "transport",
		"qemu+ssh://lab.example/system?command=sh":  "parameter",
		"qemu+ssh://lab.example/system?keyfile=/k":  "credentials",
		"qemu://lab.example/system?pkipath=/pki":    "credentials",
		"qemu://lab.example/system?no_verify=1":     "parameter",
		"qemu+ssh://ops:hunter2@lab.example/system": "password",
		"qemu:///system?socket=relative":            "absolute",
		"qemu+ssh://lab.example/session":            "socket=PATH",
		"qemu+tcp:///system":                        "a URI like",
		"lxc:///system":                             "a URI like",
		"/run/libvirt/libvirt-sock":                 "a URI like",
	} {
		_, err := resolveEndpoint(host, rig.Lookup(nil))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", host, err, want)
		}
	}
}
