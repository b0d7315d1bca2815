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

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// files is the name under which a watcher reports on its files.
const files = ""

// Monitor receives a watcher's callbacks. It is safe for concurrent use.
type Monitor struct {
	log     *slog.Logger
	metrics *metrics

	mu      sync.Mutex
	passes  map[string]pass // by target
	standby bool
	// stateErr is why the state cannot be written. It is nil if the state can be written.
	stateErr error
	// changed is closed and replaced after each pass.
	changed chan struct{}
}

type pass struct {
	*reconcile.Report
	at time.Time
}

// failed reports whether the target or the state could not be used.
func (p pass) failed() bool {
	return slices.ContainsFunc(p.Problems, func(p reconcile.Problem) bool { return p.Name == "" && p.Severity == reconcile.Failure })
}

// keepHeld keeps the held sandboxes that are missing from a pass because the state failed. They are still
// held, and nothing confirms that they are stopped. An unreachable target does not need this, because the
// state still says what is held there.
func (p *pass) keepHeld(previous pass) {
	stateFailed := slices.ContainsFunc(p.Problems, func(p reconcile.Problem) bool {
		return p.Name == "" && p.Severity == reconcile.Failure && p.Code != reconcile.CodeUnreachable
	})
	if !stateFailed {
		return
	}
	seen := map[string]bool{}
	for _, s := range p.Sandboxes {
		seen[s.Name] = true
	}
	report := *p.Report
	report.Sandboxes = slices.Clone(report.Sandboxes)
	for _, s := range previous.Sandboxes {
		if s.Held && !seen[s.Name] {
			s.Phase, s.StopConfirmed, s.MarkerConfirmed = schema.Unknown, false, false
			report.Sandboxes = append(report.Sandboxes, s)
		}
	}
	p.Report = &report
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

// StateChecked records why the state cannot be written, or nil if it can.
func (m *Monitor) StateChecked(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err != nil && m.stateErr == nil:
		m.log.Error("problem", "error", err)
	case err == nil && m.stateErr != nil:
		m.log.Info("recovered", "target", "state")
	}
	m.stateErr = err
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
		m.metrics.violations.DeleteLabelValues(target)
		m.metrics.actions.DeletePartialMatch(map[string]string{"target": target})
		return
	}
	current := pass{report, time.Now()}
	if known {
		current.keepHeld(previous)
	}
	m.passes[target] = current
	if !known && target != files {
		m.log.Info("watching", "target", target, "sandboxes", len(report.Sandboxes))
		m.metrics.violations.WithLabelValues(target) // Start at 0, so that Prometheus sees the first violation as an increase.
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
	render.LogEvidence(m.log, report.Evidence)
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

// Event implements [reconcile.Config.Audit].
func (m *Monitor) Event(e schema.Event) {
	attrs := []any{"sandbox", cmp.Or(e.Key, e.Address.String()), "outcome", e.Outcome, "reason", e.Reason}
	if e.HoldID != "" {
		attrs = append(attrs, "hold", e.HoldID)
	}
	if e.Detail != "" {
		attrs = append(attrs, "detail", e.Detail)
	}
	target := m.targetOf(e)
	if began := e.Outcome == schema.Open && e.Detail == ""; began && e.Violation {
		m.metrics.violations.WithLabelValues(target).Inc()
		m.log.Warn("violation", attrs...)
		return
	}
	if e.Outcome != schema.Open {
		m.metrics.actions.WithLabelValues(target, string(e.Action), string(e.Outcome)).Inc()
	}
	m.log.Info(string(e.Action), attrs...)
}

// Alerted counts an alert.
func (m *Monitor) Alerted(outcome reconcile.AlertOutcome) {
	m.metrics.alerts.WithLabelValues(string(outcome)).Inc()
}

// Unsent records how many notifications could not be sent, and why. The count may be 0.
func (m *Monitor) Unsent(count int, cause error) {
	if count > 0 {
		m.metrics.unsent.Add(float64(count))
		m.log.Warn("notifications were not sent", "count", count, "error", cause)
	}
}

// targetOf returns the name under which the event's endpoint is reported: see [reconcile.WatchConfig.Surveyed].
func (m *Monitor) targetOf(e schema.Event) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	earlier := e.Address.Target + " (" + e.Endpoint + ")"
	if _, watched := m.passes[earlier]; watched {
		return earlier
	}
	return e.Address.Target
}

// Sandboxes returns every sandbox as it was last seen, sorted by name. It also returns a channel that is
// closed once there is a newer view.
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
