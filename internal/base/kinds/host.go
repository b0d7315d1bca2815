package kinds

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	// A machine's or a user's name goes on ssh's command line, so it must not look like an option.
	machineOrUser = regexp.MustCompile(`^[\w:][\w.:@-]*$`)
	// A remote socket's path may go through the remote shell.
	remotePath    = regexp.MustCompile(`^(/[\w./@+-]*)?$`)
	libvirtScheme = regexp.MustCompile(`^(qemu|lxc|xen|ch|bhyve|vbox|test)(\+(unix|tcp|tls|ssh|libssh|libssh2))?$`)
)

// CheckHost accepts a host only if it names an endpoint and nothing more, because a pull request must not be
// able to name a program or a credential. Its errors never quote the host, which may contain a password.
func (k Kind) CheckHost(host string) error {
	if k.host == nil {
		return fmt.Errorf("the %s driver runs on this machine only: remove it", k.Name)
	}
	u, err := url.Parse(host)
	if err != nil || !strings.HasPrefix(host, u.Scheme+"://") || strings.Contains(host, "#") {
		return k.host(&url.URL{}) // The error for an empty URL says what to write.
	}
	if _, ok := u.User.Password(); ok {
		return errors.New("contains a password: remove it, and use an ssh agent or the engine's own configuration")
	}
	if u.Host != "" && !machineOrUser.MatchString(u.Hostname()) || u.User != nil && !machineOrUser.MatchString(u.User.Username()) {
		return errors.New("a machine or a user is written in letters, digits, '.', '_' and '-', and does not start with '-'")
	}
	return k.host(u)
}

func checkEngineHost(u *url.URL) error {
	switch {
	case u.RawQuery != "" || u.ForceQuery:
		return errors.New("takes no parameters: remove the '?' and what follows")
	case u.Scheme == "unix" && u.Host == "" && u.User == nil && len(u.Path) > 1,
		u.Scheme == "tcp" && u.Host != "" && u.User == nil && remotePath.MatchString(u.Path),
		u.Scheme == "ssh" && u.Host != "" && remotePath.MatchString(u.Path):
		return nil
	}
	return errors.New("write unix:///PATH, tcp://HOST:PORT or ssh://USER@HOST")
}

// checkClusterHost accepts a server's URL. The driver only looks it up in the kubeconfig.
func checkClusterHost(u *url.URL) error {
	if u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		return errors.New("write a server that is in the kubeconfig, as https://HOST:PORT, or name a context")
	}
	return nil
}

func checkLibvirtHost(u *url.URL) error {
	if !libvirtScheme.MatchString(u.Scheme) || !slices.Contains([]string{"", "/", "/system", "/session", "/default"}, u.Path) {
		return errors.New("write a URI such as qemu:///system or qemu+ssh://USER@HOST/system, with the transport unix, tcp, tls, ssh, libssh or libssh2")
	}
	query, err := url.ParseQuery(u.RawQuery)
	sockets := query["socket"]
	delete(query, "socket")
	switch {
	case err != nil || len(query) > 0 || len(sockets) > 1:
		return errors.New("the only parameter allowed in a file is socket: set LIBVIRT_DEFAULT_URI for a URI that needs others")
	case len(sockets) == 1 && (!strings.HasPrefix(sockets[0], "/") || u.Host != "" && !remotePath.MatchString(sockets[0])):
		return errors.New("socket must be a plain absolute path")
	}
	return nil
}
