package monitor_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/front/monitor"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func get(m *monitor.Monitor, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	m.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func TestAProblemIsLoggedWhenItComesAndWhenItGoes(t *testing.T) {
	var log strings.Builder
	m := monitor.New(slog.New(slog.NewTextHandler(&log, nil)))
	for range 3 {
		m.Surveyed("lab", reconcile.Failed(errors.New("engine down")))
	}
	for range 3 {
		m.Surveyed("lab", reconcile.Failed(nil))
	}
	if got := log.String(); strings.Count(got, "engine down") != 1 || strings.Count(got, "msg=recovered") != 1 {
		t.Error(got)
	}
}

func TestMetricsFollowTheLastPass(t *testing.T) {
	m := monitor.New(slog.New(slog.DiscardHandler))
	m.Surveyed("", reconcile.Failed(nil))
	if code := get(m, "/readyz").Code; code != http.StatusServiceUnavailable {
		t.Errorf("before any pass, /readyz is %d", code)
	}
	m.Surveyed("lab", &reconcile.Report{Sandboxes: []reconcile.Status{
		{Phase: schema.Running, Held: true, MarkerConfirmed: true},
		{Phase: schema.Suspended, Held: true, MarkerConfirmed: true, StopConfirmed: true},
	}})
	m.Surveyed("prod", reconcile.Failed(errors.New("engine down")))
	violation := schema.Event{Address: schema.Address{Target: "lab", Name: "a"}, Action: schema.ActionSuspend, Violation: true}
	for _, violation.Outcome = range []schema.Outcome{schema.Open, schema.Done} {
		m.Event(violation)
	}

	m.Surveyed("lab (tcp://old)", &reconcile.Report{})
	violation.Endpoint, violation.Outcome = "tcp://old", schema.Open
	m.Event(violation)

	metrics := get(m, "/metrics").Body.String()
	for _, want := range []string{
		`sandhold_violations_total{target="lab (tcp://old)"} 1`,
		`sandhold_files_valid 1`, `sandhold_held{target="lab"} 2`, `sandhold_held_unconfirmed{target="lab"} 1`,
		`sandhold_sandboxes{phase="Running",target="lab"} 1`, `sandhold_target_up{target="lab"} 1`, `sandhold_target_up{target="prod"} 0`,
		`sandhold_violations_total{target="lab"} 1`, `sandhold_violations_total{target="prod"} 0`,
		`sandhold_actions_total{action="suspend",outcome="done",target="lab"} 1`,
	} {
		if !strings.Contains(metrics, want+"\n") {
			t.Errorf("no %s", want)
		}
	}
	if m.Surveyed("lab", nil); strings.Contains(get(m, "/metrics").Body.String(), `target="lab"`) {
		t.Error("a target that is no longer watched keeps its metrics")
	}
}

func TestReadinessAndHeldGaugesTellTheTruthWhileSomethingIsUnusable(t *testing.T) {
	m := monitor.New(slog.New(slog.DiscardHandler))
	expect := func(code int, readiness string, metrics ...string) {
		t.Helper()
		if got := get(m, "/readyz"); got.Code != code || !strings.Contains(got.Body.String(), readiness) {
			t.Errorf("/readyz is %d: %s", got.Code, got.Body)
		}
		for _, want := range metrics {
			if !strings.Contains(get(m, "/metrics").Body.String(), want+"\n") {
				t.Errorf("no %s", want)
			}
		}
	}
	sound := &reconcile.Report{Sandboxes: []reconcile.Status{{Name: "a", Phase: schema.Suspended, Held: true, MarkerConfirmed: true, StopConfirmed: true}}}
	m.Surveyed("lab", sound)
	expect(http.StatusOK, "ok", `sandhold_held_unconfirmed{target="lab"} 0`, "sandhold_state_up 1")

	for range 2 {
		m.Surveyed("lab", reconcile.Failed(errors.New("the state is corrupt")))
		expect(http.StatusServiceUnavailable, "target lab", `sandhold_held{target="lab"} 1`, `sandhold_held_unconfirmed{target="lab"} 1`)
	}
	m.Surveyed("lab", sound)
	m.StateChecked(errors.New("locked"))
	expect(http.StatusServiceUnavailable, "the state", "sandhold_state_up 0", `sandhold_target_up{target="lab"} 0`)
	m.StateChecked(nil)
	expect(http.StatusOK, "ok", `sandhold_target_up{target="lab"} 1`)

	// The hold was released while its target was down.
	m.Surveyed("lab", reconcile.Failed(&reconcile.Problem{Severity: reconcile.Failure, Code: reconcile.CodeUnreachable}))
	expect(http.StatusServiceUnavailable, "target lab", `sandhold_held{target="lab"} 0`)
}

// In a rollout every new pod is a standby. If it were ready at once, it would replace a pod that works.
func TestAStandbyIsNotReadyBeforeItsFirstPass(t *testing.T) {
	m := monitor.New(slog.New(slog.DiscardHandler))
	m.SetStandby(true)
	if code := get(m, "/readyz").Code; code != http.StatusServiceUnavailable {
		t.Errorf("before any pass, /readyz is %d", code)
	}
	m.Surveyed("lab", &reconcile.Report{})
	if code := get(m, "/readyz").Code; code != http.StatusOK {
		t.Errorf("after a pass, /readyz is %d", code)
	}
}
