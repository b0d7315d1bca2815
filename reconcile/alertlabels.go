package reconcile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

const (
	// alertPrefix starts the ID of each hold that an alert places.
	alertPrefix   = "alert-"
	maxLabelBytes = 1024
)

// Alert is one firing of an alert, as Alertmanager describes it.
type Alert struct {
	// Labels has the alert's name in alertname. The label sandbox names the sandbox. Without that
	// label, container_id names it, or k8s_ns_name with k8s_pod_name, or namespace with pod.
	Labels map[string]string
	// Fingerprint and StartsAt identify one firing of an alert. The hold's ID is made from them.
	Fingerprint string
	StartsAt    time.Time
	Resolved    bool
}

// suspect is one way in which an alert names its sandbox.
type suspect struct{ name, namespace string }

var (
	validFingerprint = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9A-Za-z]{1,32}$`) })
	// Kubernetes puts the runtime before a container's ID, as in docker://ID.
	validContainerID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:[a-z-]+://)?([0-9a-f]{12,64})$`) })
)

// read returns the hold that the alert asks for, and the suspects in the order in which to try
// them. The hold's reason is only the alert's name, because any other text may contain secrets.
func (a Alert) read() (schema.Hold, []suspect, error) {
	hold := schema.Hold{ID: alertPrefix + a.Fingerprint + a.StartsAt.UTC().Format("-20060102T150405.999Z")}
	hold.Reason, _ = fitReason(a.Labels["alertname"])
	switch {
	case !validFingerprint().MatchString(a.Fingerprint):
		return hold, nil, fmt.Errorf("its fingerprint %.40q is not 1 to 32 letters and digits", a.Fingerprint)
	case a.StartsAt.IsZero():
		return hold, nil, errors.New("it has no startsAt")
	case hold.Reason == "":
		return hold, nil, errors.New("it has no label alertname")
	}
	suspects, err := a.suspects()
	return hold, suspects, err
}

// suspects returns the ways in which the alert names its sandbox. It skips "host" and "<NA>", which
// Falco writes when there is no container or no pod.
func (a Alert) suspects() (all []suspect, _ error) {
	name := a.Labels["sandbox"]
	_, notAnAddress := schema.ParseAddress(name)
	switch {
	case len(name) > maxLabelBytes, text.Escape(name) != name, strings.Contains(name, "/") && notAnAddress != nil:
		return nil, fmt.Errorf("its label sandbox is not a key, a name or an address: %.80q", name)
	case name != "": // The other labels may be those of the exporter.
		return []suspect{{name: name}}, nil
	}
	if match := validContainerID().FindStringSubmatch(a.Labels["container_id"]); match != nil {
		all = append(all, suspect{name: "container://" + match[1]}) // In this form it is never taken for a name.
	}
	for _, pair := range [][2]string{{"k8s_ns_name", "k8s_pod_name"}, {"namespace", "pod"}} {
		namespace, pod := a.Labels[pair[0]], a.Labels[pair[1]]
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(pod)) == 0 {
			return append(all, suspect{name: "pod/" + pod, namespace: namespace}), nil
		}
	}
	if len(all) == 0 {
		return nil, errors.New("no label names a sandbox: give sandbox, a container_id of 12 to 64 hex digits, or the Kubernetes names " +
			"namespace and pod, or k8s_ns_name and k8s_pod_name")
	}
	return all, nil
}
