package kinds

import (
	"strings"
	"testing"
)

func TestAHostIsAnEndpointAndNothingMore(t *testing.T) {
	for _, c := range []struct {
		driver           string
		allowed, refused []string
	}{
		{"docker",
			[]string{"unix:///run/lab/docker.sock", "tcp://lab:2376", "tcp://[2001:db8::1]:2376", "ssh://ci@lab.example:22"},
			[]string{
				"/run/docker.sock", "lab:2376", "unix://docker.sock", "fd://", "tcp://", "tcp://u@lab", "ssh://-v", "ssh://-v@lab",
				"ssh://%2Dv@lab", "ssh://ci:hunter2@lab", "ssh://ci:hunter2/@lab", "ssh://ci:hunter2#@lab", "ssh://lab/a;b", "ssh://lab?identity=k",
			}},
		{"podman", []string{"ssh://core@lab/run/podman/podman.sock"}, []string{"ssh://core@lab/s?secure=false"}},
		{"libvirt",
			[]string{"qemu:///system", "qemu+unix:///session?socket=/run/l/sock", "qemu+ssh://root@lab/system", "qemu+tls://lab/system"},
			[]string{
				"qemu+ext:///system", "qemu+ssh://lab/system?command=ssh", "qemu+ssh://lab/system?keyfile=k", "qemu+tls://lab/system?pkipath=/p",
				"qemu+ssh://lab/system?socket=/a;netcat=nc", "qemu+ssh://lab/system?socket=/a%20b", "qemu+ssh://-v/system",
				"qemu+libssh://u:hunter2@lab/system", "qemu:///embed", "test:///srv/domain.xml", "system",
			}},
		{"kubernetes", []string{"https://cluster.example:6443/k8s"}, []string{"cluster.example", "https://hunter2@cluster.example"}},
		{"process", nil, []string{"/srv/processes"}},
	} {
		kind, _ := Find(c.driver)
		for _, host := range c.allowed {
			if err := kind.CheckHost(host); err != nil {
				t.Errorf("%s host %s: %v", c.driver, host, err)
			}
		}
		for _, host := range c.refused {
			if err := kind.CheckHost(host); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s host %s: got %v, want a refusal that does not repeat it", c.driver, host, err)
			}
		}
	}
}
