// Package monitor keeps what a watcher last saw, and shows it as logs, metrics and a table.
package monitor

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// files is the name under which a watcher reports on its files.
const files = ""

// Monitor takes the calls of a watcher. It is safe for concurrent use.
type Monitor struct {
	log     *slog.Logger
	metrics *metrics

	mu      sync.Mutex
	passes  map[string]pass // by target
	standby bool
	// changed is closed and replaced after each pass.
	changed chan struct{}
}

type pass struct {
	*reconcile.Report
	at time.Time
}

// New returns a Monitor that logs to log.
func New(log *slog.Logger) *Monitor {
	m := &Monitor{log: log, passes: map[string]pass{}, changed: make(chan struct{})}
	m.metrics = newMetrics(m)
	return m
}

// SetStandby says whether the watcher is waiting for a lease.
func (m *Monitor) SetStandby(standby bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.standby = standby
}

// Surveyed implements [reconcile.WatchConfig.Surveyed]. It logs a problem when it
// appears and when it goes, not at every pass.
func (m *Monitor) Surveyed(target string, report *reconcile.Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	previous, known := m.passes[target]
	close(m.changed)
	m.changed = make(chan struct{})
	if report == nil {
		delete(m.passes, target)
		return
	}
	m.passes[target] = pass{report, time.Now()}
	if !known && target != files {
		m.log.Info("watching", "target", target, "sandboxes", len(report.Sandboxes))
		m.metrics.violations.WithLabelValues(target) // An alert on an increase needs the 0 before the first 1.
	}

	gone := map[reconcile.Problem]bool{}
	if known {
		for _, p := range previous.Problems {
			gone[p] = true
		}
	}
	for _, p := range report.Problems {
		if !gone[p] {
			m.logProblem(p)
		}
		delete(gone, p)
	}
	if known && previous.Err() != nil && report.Err() == nil {
		m.log.Info("recovered", "target", cmp.Or(target, "files"))
	}
}

// Acted implements [reconcile.WatchConfig.Acted].
func (m *Monitor) Acted(report *reconcile.Report) {
	for _, p := range report.Problems {
		if p.Severity != reconcile.Warning {
			m.logProblem(p)
		}
	}
}

func (m *Monitor) logProblem(p reconcile.Problem) {
	level := slog.LevelError
	if p.Severity == reconcile.Warning {
		level = slog.LevelWarn
	}
	m.log.Log(context.Background(), level, "problem", "code", p.Code, "error", p.Error())
}

// Event takes the calls of [reconcile.Config.Audit].
func (m *Monitor) Event(e schema.Event) {
	attrs := []any{"sandbox", cmp.Or(e.Key, e.Address.String()), "outcome", e.Outcome, "reason", e.Reason}
	if e.HoldID != "" {
		attrs = append(attrs, "hold", e.HoldID)
	}
	if e.Detail != "" {
		attrs = append(attrs, "detail", e.Detail)
	}
	if began := e.Outcome == schema.Open && e.Detail == ""; began && e.Violation {
		m.metrics.violations.WithLabelValues(e.Address.Target).Inc()
		m.log.Warn("violation", attrs...)
		return
	}
	if e.Outcome != schema.Open {
		m.metrics.actions.WithLabelValues(e.Address.Target, string(e.Action), string(e.Outcome)).Inc()
	}
	m.log.Info(string(e.Action), attrs...)
}

// Sandboxes returns every sandbox as last seen, by name, and a channel that is closed
// once there is a later view.
func (m *Monitor) Sandboxes() ([]reconcile.Status, <-chan struct{}) {
	m.mu.Lock()
	passes, changed := slices.Collect(maps.Values(m.passes)), m.changed
	m.mu.Unlock()
	var all []reconcile.Status
	for _, p := range passes {
		all = append(all, p.Sandboxes...)
	}
	slices.SortFunc(all, func(a, b reconcile.Status) int { return cmp.Compare(a.Name, b.Name) })
	return all, changed
}
