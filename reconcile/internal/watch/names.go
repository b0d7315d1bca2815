package watch

import (
	"maps"
	"slices"
	"sync"

	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
)

// names gives each endpoint a unique name, and passes its reports on under that name. The name is
// the target's, with the endpoint added if an earlier endpoint has the same target name.
type names struct {
	surveyed func(name string, report *report.Report)

	mu   sync.Mutex
	byID map[string]string
}

// assign names the endpoints, and withdraws the reports of names that have gone or moved.
func (n *names) assign(endpoints []*survey.Endpoint) {
	n.mu.Lock()
	defer n.mu.Unlock()
	next := map[string]string{}
	for _, e := range endpoints {
		name := e.Target()
		if slices.Contains(slices.Collect(maps.Values(next)), name) {
			name += " (" + e.Backend.Info.Endpoint + ")"
		}
		next[e.ID()] = name
	}
	for id, name := range n.byID {
		if next[id] != name {
			n.surveyed(name, nil)
		}
	}
	n.byID = next
}

// report passes on what the watcher of the endpoint with this ID has seen.
func (n *names) report(id string, seen *report.Report) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name, watched := n.byID[id]; watched {
		n.surveyed(name, seen)
	}
}
