package moby

import (
	"strings"

	"github.com/docker/docker/api/types/container"

	"github.com/sandhold/sandhold/drivers"
)

// Tie says that a container needs another container, as the engine records it.
type Tie struct {
	// To is the other container's ID, or a name that the engine looks up at each start.
	To    string
	Cause string
	// Starts is set if the engine starts the other container by itself.
	Starts bool
}

// namespace is a kind of namespace that is lost when the container that made it stops.
// The other kinds last for as long as any container uses them.
type namespace struct {
	// file is its name in /proc/PID/ns.
	file string
	flag string
	loss drivers.Loss
}

var (
	pidNamespace     = namespace{file: "pid", flag: "--pid", loss: drivers.LossKilled}
	networkNamespace = namespace{file: "net", flag: "--network", loss: drivers.LossCutOff}

	namespaces = []namespace{pidNamespace, networkNamespace}
)

// namespaceModes says where a container gets each namespace, as in "host" or "container:ID".
type namespaceModes map[namespace]string

func modesOf(host *container.HostConfig) namespaceModes {
	return namespaceModes{pidNamespace: string(host.PidMode), networkNamespace: string(host.NetworkMode)}
}

// joined returns the other container, if the namespace is borrowed from one.
func (m namespaceModes) joined(ns namespace) (other string, ok bool) {
	return strings.CutPrefix(m[ns], "container:")
}

// owns reports whether the namespace is made for the container, and so ends with it.
func (m namespaceModes) owns(ns namespace) bool {
	_, joins := m.joined(ns)
	return !joins && m[ns] != "host" && !strings.HasPrefix(m[ns], "ns:")
}

// tiesOf returns the ties that the Docker API shows, with the worst loss first. --volumes-from is not
// a tie, since it works whether or not the other container runs.
func tiesOf(host *container.HostConfig) []Tie {
	ties := NamespaceTie(pidNamespace.flag, string(host.PidMode))
	ties = append(ties, NamespaceTie(networkNamespace.flag, string(host.NetworkMode))...)
	ties = append(ties, NamespaceTie("--ipc", string(host.IpcMode))...)
	for _, link := range host.Links { // /OTHER:/THIS/ALIAS
		other, _, _ := strings.Cut(link, ":")
		ties = append(ties, Tie{To: strings.TrimPrefix(other, "/"), Cause: "--link"})
	}
	return ties
}

// NamespaceTie returns the tie that a flag with this value makes, if any.
func NamespaceTie(flag, mode string) []Tie {
	other, joins := strings.CutPrefix(mode, "container:")
	if !joins {
		return nil
	}
	return []Tie{{To: other, Cause: flag}}
}
