// Package kubernetes drives the Sandboxes of kubernetes-sigs/agent-sandbox.
//
// A sandbox is named NAMESPACE/NAME, or NAMESPACE/claim:CLAIM while a SandboxClaim owns
// it. Its native ID is the Sandbox's UID, and its marker an annotation.
package kubernetes

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/kubeconfig"
	"github.com/sandhold/sandhold/schema"
)

type driver struct {
	endpoint string
	// namespace is the default for names that have none. It may be [schema.AllNamespaces].
	namespace string
	// home is the namespace where the guard is verified while no hold has been seen.
	home string
	// guardNamespace confines the guard that this driver installs. Empty is the cluster.
	guardNamespace string
	now            func() time.Time

	http *http.Client
	// rest is the client under dynamic. Reads use it to decode only the fields that they need.
	rest    rest.Interface
	dynamic dynamic.Interface

	// version caches the served version of the Sandbox API.
	version atomic.Pointer[string]
	// caller caches the cluster's name for the user.
	caller atomic.Pointer[string]
	// heldIn is the set of namespaces where a hold was seen, and so where a guard matters.
	heldIn sync.Map
}

var _ interface {
	drivers.Driver
	drivers.Qualifier
	drivers.Disarmer
	drivers.Hastener
	drivers.Authorizer
	drivers.Identifier
	drivers.Configurer
	drivers.NamespaceLabeler
	drivers.Noter
	drivers.Watcher
	drivers.Guarder
} = (*driver)(nil)

// Open returns a driver for the target's cluster, from the files in KUBECONFIG, else
// ~/.kube/config, and in a pod from its service account. It contacts nothing.
func Open(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	everywhere := target.Namespace == schema.AllNamespaces
	if everywhere {
		target.Namespace = ""
	}
	config, namespace, err := kubeconfig.Load(target, getenv)
	if err != nil {
		return nil, err
	}
	d := &driver{
		endpoint: kubeconfig.Endpoint(config.Host), namespace: namespace, home: namespace,
		guardNamespace: getenv("SANDHOLD_GUARD_NAMESPACE"), now: time.Now,
	}
	if err := checkNamespace(namespace); err != nil {
		return nil, err
	}
	if everywhere {
		d.namespace = schema.AllNamespaces
	}
	config = dynamic.ConfigFor(config)
	if d.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, fmt.Errorf("cannot use the credentials for %s: %w", d.endpoint, err)
	}
	if d.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, d.http); err != nil {
		return nil, fmt.Errorf("cannot use the server %s: %w", d.endpoint, err)
	}
	d.dynamic = dynamic.New(d.rest)
	return d, nil
}

func (d *driver) Info() drivers.Info { return drivers.Info{Endpoint: d.endpoint} }

func (d *driver) Close() error {
	utilnet.CloseIdleConnectionsFor(d.http.Transport)
	return nil
}

func (d *driver) Qualify(name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return d.namespace + "/" + name
}

// place is a sandbox's name taken apart.
type place struct {
	namespace, name string
	claimed         bool // name is a SandboxClaim's
}

func (p place) String() string {
	if p.claimed {
		return p.namespace + "/" + schema.ClaimPrefix + p.name
	}
	return p.namespace + "/" + p.name
}

func (d *driver) parse(name string) (place, error) {
	var p place
	p.namespace, p.name, _ = strings.Cut(d.Qualify(name), "/")
	p.name, p.claimed = strings.CutPrefix(p.name, schema.ClaimPrefix)
	if len(validation.IsDNS1123Subdomain(p.name)) > 0 {
		return p, fmt.Errorf("%w: %q is not a Kubernetes name: use a-z, 0-9, '-' and '.'", drivers.ErrInvalidName, p.name)
	}
	return p, checkNamespace(p.namespace)
}

func checkNamespace(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%w: %q is not a Kubernetes namespace: use up to 63 of a-z, 0-9 and '-'", drivers.ErrInvalidName, namespace)
	}
	return nil
}
