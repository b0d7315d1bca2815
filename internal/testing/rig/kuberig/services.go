//go:build e2e

package kuberig

import (
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// A packet needs some route before kube-proxy's rules can give it a pod's address. Its source
// is in the pods' subnet.
const routeToServices = `
ip address replace 10.79.255.254/32 dev kube0
ip route replace 10.78.0.0/24 dev kube0 src 10.79.255.254
`

// RouteServices lets the test reach a Service at its cluster IP, until the test ends.
func (e *Engine) RouteServices(t testing.TB) {
	t.Helper()
	_, err := rig.Command(nil, routeToServices, "sh", "-es")
	rig.Must(t, err)
	rig.Serve(t, nil, program(t, "kube-controller-manager"), "--kubeconfig", e.cluster.admin,
		"--leader-elect=false", "--secure-port", "0", "--controllers", "endpointslice")
	// The zeros keep it from changing the settings of connection tracking, of which the machine shares some.
	rig.Serve(t, nil, program(t, "kube-proxy"), "--kubeconfig", e.cluster.admin, "--hostname-override", "node",
		"--conntrack-max-per-core", "0", "--conntrack-tcp-timeout-established", "0", "--conntrack-tcp-timeout-close-wait", "0",
		"--iptables-min-sync-period", "0", "--oom-score-adj", "0")
}
