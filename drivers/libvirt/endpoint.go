package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/sandhold/sandhold/drivers/internal/tunnel"
)

const (
	systemURI = "qemu:///system"
	uriEnv    = "LIBVIRT_DEFAULT_URI"
)

// endpoint is a libvirt URI taken apart. A field is empty if the URI leaves it out.
type endpoint struct {
	transport        string // unix, tcp, tls or ssh
	user, host, port string
	instance         string // system or session
	socket           string

	// These fields come only from the environment. They are not part of the endpoint's identity.
	keyFile, pkiPath, runtimeDir string
}

var defaultPorts = map[string]string{"unix": "", "tcp": "16509", "tls": "16514", "ssh": "22"}

func resolveEndpoint(host string, getenv func(string) string) (endpoint, error) {
	e, err := parseEndpoint(cmp.Or(getenv(uriEnv), systemURI))
	if host != "" {
		declared, err := parseEndpoint(host)
		if err != nil {
			return endpoint{}, fmt.Errorf("the host of a libvirt target %w", err)
		}
		if declared.keyFile != "" || declared.pkiPath != "" {
			return endpoint{}, fmt.Errorf("a target may not name credentials: put keyfile or pkipath in %s", uriEnv)
		}
		if declared.String() == e.String() {
			declared.keyFile, declared.pkiPath, declared.port = e.keyFile, e.pkiPath, cmp.Or(declared.port, e.port)
		}
		e = declared
	} else if err != nil {
		return endpoint{}, fmt.Errorf("%s %w", uriEnv, err)
	}
	e.runtimeDir = cmp.Or(getenv("XDG_RUNTIME_DIR"), path.Join(getenv("HOME"), ".cache"))
	return e, nil
}

// parseEndpoint never quotes the URI in an error, because the URI may contain a password.
func parseEndpoint(uri string) (endpoint, error) {
	malformed := errors.New("must be a URI like qemu:///system, qemu:///session or qemu+ssh://HOST/system")
	u, err := url.Parse(uri)
	if err != nil {
		return endpoint{}, malformed
	}
	hypervisor, transport, _ := strings.Cut(u.Scheme, "+")
	if transport == "" && u.Host != "" {
		transport = "tls"
	}
	e := endpoint{
		transport: cmp.Or(transport, "unix"), host: strings.ToLower(u.Hostname()), port: u.Port(),
		user: u.User.Username(), instance: strings.Trim(u.Path, "/"),
	}
	query, err := url.ParseQuery(u.RawQuery)
	_, known := defaultPorts[e.transport]
	_, hasPassword := u.User.Password()
	switch {
	case err != nil, hypervisor != "qemu", e.instance != "system" && e.instance != "session":
		return endpoint{}, malformed
	case !known:
		return endpoint{}, fmt.Errorf("has the transport %s; use unix, ssh, tls or tcp", e.transport)
	case e.local() != (e.host == ""):
		return endpoint{}, malformed
	case e.transport == "ssh" && e.instance == "session" && query.Get("socket") == "":
		return endpoint{}, errors.New("needs ?socket=PATH to reach a session over ssh")
	case hasPassword:
		return endpoint{}, errors.New("may not contain a password; use an SSH agent or key")
	}
	for key := range query {
		if !slices.Contains([]string{"socket", "keyfile", "pkipath"}, key) {
			return endpoint{}, fmt.Errorf("has the parameter %q; only socket, keyfile and pkipath are supported", key)
		}
	}
	e.keyFile, e.pkiPath = query.Get("keyfile"), query.Get("pkipath")
	if socket := query.Get("socket"); socket != "" {
		if !path.IsAbs(socket) {
			return endpoint{}, errors.New("must name its socket by an absolute path")
		}
		socket = path.Clean(socket)
		if !e.local() || !slices.Contains(socketsIn("/run"), strings.TrimPrefix(socket, "/var")) {
			e.socket = socket
		}
	}
	return e, nil
}

func (e endpoint) local() bool { return e.transport == "unix" }

// String returns the one spelling of the endpoint. It leaves out credentials and a default port.
func (e endpoint) String() string {
	u := url.URL{Scheme: "qemu", Host: e.host, Path: "/" + e.instance}
	if !e.local() || e.socket != "" {
		u.Scheme += "+" + e.transport
	}
	if e.port == defaultPorts[e.transport] {
		e.port = ""
	}
	if e.port != "" || strings.Contains(e.host, ":") {
		u.Host = strings.TrimSuffix(net.JoinHostPort(e.host, e.port), ":")
	}
	if e.user != "" {
		u.User = url.User(e.user)
	}
	if e.socket != "" {
		u.RawQuery = "socket=" + strings.ReplaceAll(url.QueryEscape(e.socket), "%2F", "/")
	}
	return u.String()
}

// socketsIn returns the sockets of the modular and of the monolithic daemon.
func socketsIn(runDir string) []string {
	return []string{path.Join(runDir, "libvirt/virtqemud-sock"), path.Join(runDir, "libvirt/libvirt-sock")}
}

// localSocket chooses between the two daemons as libvirt's own clients do.
func (e endpoint) localSocket() string {
	if e.socket != "" {
		return e.socket
	}
	sockets := socketsIn("/var/run")
	if e.instance == "session" {
		sockets = socketsIn(e.runtimeDir)
	}
	if _, err := os.Stat(sockets[0]); errors.Is(err, fs.ErrNotExist) {
		return sockets[1]
	}
	return sockets[0]
}

// sshSocket is the socket that ssh opens on the other machine.
func (e endpoint) sshSocket() string { return cmp.Or(e.socket, "/var/run/libvirt/libvirt-sock") }

func (e endpoint) dial(ctx context.Context) (net.Conn, error) {
	port := cmp.Or(e.port, defaultPorts[e.transport])
	switch e.transport {
	case "tcp":
		return dialers.NewRemote(e.host, dialers.UsePort(port)).Dial()
	case "tls":
		options := []dialers.TLSOption{dialers.UseTLSPort(port)}
		if e.pkiPath != "" {
			options = append(options, dialers.UsePKIPath(e.pkiPath))
		}
		return dialers.NewTLS(e.host, options...).Dial()
	case "ssh":
		return tunnel.Login{User: e.user, Host: e.host, Port: e.port, KeyFile: e.keyFile}.Socket(ctx, e.sshSocket())
	default:
		return dialers.NewLocal(dialers.WithSocket(e.localSocket())).Dial()
	}
}
