package monitor

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

type metrics struct {
	registry                    *prometheus.Registry
	actions, violations, alerts *prometheus.CounterVec
	unsent                      prometheus.Counter
}

func newMetrics(m *Monitor) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	all := &metrics{
		registry:   prometheus.NewRegistry(),
		actions:    counter("sandhold_actions_total", "Actions that have ended.", "target", "action", "outcome"),
		violations: counter("sandhold_violations_total", "Held sandboxes found started from outside.", "target"),
		alerts:     counter("sandhold_alerts_total", "Alerts received, by what became of them.", "outcome"),
		unsent:     prometheus.NewCounter(prometheus.CounterOpts{Name: "sandhold_notifications_failed_total", Help: "Notifications that were not sent."}),
	}
	// Start at 0, because Prometheus sees no increase in a counter that first appears as 1.
	for _, outcome := range []reconcile.AlertOutcome{reconcile.AlertHeld, reconcile.AlertOverLimit, reconcile.AlertAmbiguous, reconcile.AlertMalformed, reconcile.AlertUndecided} {
		all.alerts.WithLabelValues(string(outcome))
	}
	all.registry.MustRegister(prometheus.CollectorFunc(m.collect), all.actions, all.violations, all.alerts, all.unsent,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return all
}

// collect computes the gauges from the latest passes at each scrape, so that no gauge can go stale.
func (m *Monitor) collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	passes, standby, stateUp := maps.Clone(m.passes), m.standby, m.stateErr == nil
	m.mu.Unlock()
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	truth := map[bool]float64{true: 1}

	gauge("sandhold_leader", "0 while waiting for the lease.", truth[!standby], nil)
	gauge("sandhold_state_up", "0 while the state cannot be written.", truth[stateUp], nil)
	for target, p := range passes {
		if target == files {
			gauge("sandhold_files_valid", "0 while the files have errors.", truth[p.Err() == nil], nil)
			continue
		}
		labels := prometheus.Labels{"target": target}
		phases := map[schema.Phase]float64{}
		var held, unconfirmed float64
		for _, s := range p.Sandboxes {
			phases[s.Phase]++
			held += truth[s.Held]
			unconfirmed += truth[s.Held && (!s.Contained() || !s.MarkerConfirmed)]
		}
		for phase, n := range phases {
			gauge("sandhold_sandboxes", "Managed sandboxes by phase.", n, prometheus.Labels{"target": target, "phase": phase.String()})
		}
		gauge("sandhold_target_up", "0 while the target or the state cannot be used.", truth[stateUp && !p.failed()], labels)
		gauge("sandhold_held", "Sandboxes with an Active hold.", held, labels)
		gauge("sandhold_held_unconfirmed", "Held sandboxes whose stop or marker is not confirmed.", unconfirmed, labels)
		gauge("sandhold_last_pass_timestamp_seconds", "When the target was last surveyed.", float64(p.at.Unix()), labels)
	}
}

// Handler serves /metrics, /healthz and /readyz.
func (m *Monitor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reasons := m.unready(); len(reasons) > 0 {
			http.Error(w, strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// unready lists what keeps the watcher from enforcing holds. /readyz needs no token, so the detailed causes
// appear only in the log.
func (m *Monitor) unready() (reasons []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stateErr != nil {
		reasons = append(reasons, "the state cannot be written")
	}
	surveyed := false
	for _, target := range slices.Sorted(maps.Keys(m.passes)) {
		if target == files {
			continue
		}
		surveyed = true
		if m.passes[target].failed() {
			reasons = append(reasons, "the last pass over target "+text.Escape(target)+" failed")
		}
	}
	if !surveyed {
		reasons = append(reasons, "no target has been surveyed yet")
	}
	return reasons
}
