package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	alertsPath = "/alerts/alertmanager"
	// methodAlert is the name of this endpoint in the log.
	methodAlert = "alertmanager"
	// maxAlertsBytes has room for a storm of 10,000 alerts in one group.
	maxAlertsBytes = 8 << 20
	maxAlerts      = 20_000
	// alertsAtOnce is how many alerts of one request are worked on together.
	alertsAtOnce = 16
)

// alertsReply has its error first, since Alertmanager's log shows the body of a failure.
type alertsReply struct {
	Error string `json:"error,omitempty"`
	// Alerts are in the order of the request.
	Alerts []reconcile.AlertResult `json:"alerts,omitempty"`
}

// alerts takes Alertmanager's webhook. Each alert of a request is judged by itself.
func (s *service) alerts(w http.ResponseWriter, r *http.Request, alerter *reconcile.Alerter) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "use POST", http.StatusMethodNotAllowed)
		return
	}
	actor := callerOf(r.Context()).Name
	alerts, status, err := readAlerts(w, r)
	if err != nil {
		s.noteAlert(actor, reconcile.AlertResult{Outcome: reconcile.AlertMalformed, Message: err.Error()})
		writeAlertsReply(w, status, alertsReply{Error: err.Error()})
		return
	}
	as, reply := s.as(r.Context()), alertsReply{Alerts: make([]reconcile.AlertResult, len(alerts))}
	var group errgroup.Group
	group.SetLimit(alertsAtOnce)
	for i, encoded := range alerts {
		group.Go(func() error {
			if alert, err := decodeAlert(encoded); err != nil {
				reply.Alerts[i] = reconcile.AlertResult{Outcome: reconcile.AlertMalformed, Message: err.Error()}
			} else {
				reply.Alerts[i] = alerter.Hold(as, alert)
			}
			s.noteAlert(actor, reply.Alerts[i])
			return nil
		})
	}
	_ = group.Wait()
	status, reply.Error = verdictOn(reply.Alerts)
	writeAlertsReply(w, status, reply)
}

func readAlerts(w http.ResponseWriter, r *http.Request) (_ []json.RawMessage, status int, _ error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxAlertsBytes))
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	var message struct{ Alerts []json.RawMessage }
	if err == nil {
		err = inJSONTerms(json.Unmarshal(body, &message))
	}
	switch {
	case tooLarge || len(message.Alerts) > maxAlerts:
		return nil, http.StatusRequestEntityTooLarge,
			fmt.Errorf("a request may have %d MiB and %d alerts: group them more finely, or set max_alerts", maxAlertsBytes>>20, maxAlerts)
	case err != nil:
		return nil, http.StatusBadRequest, fmt.Errorf("the body is not Alertmanager's webhook: %w", err)
	case len(message.Alerts) == 0:
		return nil, http.StatusBadRequest, errors.New("the body is not Alertmanager's webhook: it has no alerts")
	}
	return message.Alerts, http.StatusOK, nil
}

func decodeAlert(encoded json.RawMessage) (reconcile.Alert, error) {
	var given struct {
		Status      string            `json:"status"`
		Labels      map[string]string `json:"labels"`
		Fingerprint string            `json:"fingerprint"`
		StartsAt    string            `json:"startsAt"`
	}
	if err := json.Unmarshal(encoded, &given); err != nil {
		return reconcile.Alert{}, inJSONTerms(err)
	}
	began, err := time.Parse(time.RFC3339, given.StartsAt)
	switch {
	case given.Status != "firing" && given.Status != "resolved":
		err = fmt.Errorf("its status %.40q is neither firing nor resolved", given.Status)
	case err != nil:
		err = fmt.Errorf("its startsAt %.40q is not a time such as 2027-01-31T18:00:00Z", given.StartsAt)
	}
	return reconcile.Alert{Labels: given.Labels, Fingerprint: given.Fingerprint, StartsAt: began, Resolved: given.Status == "resolved"}, err
}

// inJSONTerms keeps the names of Go's types out of an error.
func inJSONTerms(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("a JSON %s is out of place in %.80s", wrong.Value, cmp.Or(strings.ToLower(wrong.Field), "it"))
	}
	return err
}

// verdictOn chooses the reply's status. It returns a 5xx if a retry could hold more sandboxes, because
// Alertmanager retries only a 5xx. In the retry, alerts that already placed their holds count as repeats.
func verdictOn(results []reconcile.AlertResult) (status int, cause string) {
	for _, worst := range []struct {
		reconcile.AlertOutcome
		status int
	}{
		{reconcile.AlertOverLimit, http.StatusServiceUnavailable},
		{reconcile.AlertUndecided, http.StatusServiceUnavailable},
		{reconcile.AlertMalformed, http.StatusBadRequest},
	} {
		if i := slices.IndexFunc(results, func(r reconcile.AlertResult) bool { return r.Outcome == worst.AlertOutcome }); i >= 0 {
			return worst.status, fmt.Sprintf("alert %d of %d held nothing: %s", i+1, len(results), results[i].Message)
		}
	}
	return http.StatusOK, ""
}

func writeAlertsReply(w http.ResponseWriter, status int, reply alertsReply) {
	w.Header().Set("Content-Type", "application/json")
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", retryAfter)
	}
	w.WriteHeader(status)
	body, _ := json.Marshal(reply)                // Strings always have an encoding.
	_, _ = w.Write(append(text.JSON(body), '\n')) // An error means that the client has gone.
}

// noteAlert counts every alert, and logs each one that should have placed a hold but did not. A hold that was
// placed is logged as an event of the history.
func (s *service) noteAlert(actor string, result reconcile.AlertResult) {
	if s.Alerted != nil {
		s.Alerted(result.Outcome)
	}
	if !slices.Contains([]reconcile.AlertOutcome{reconcile.AlertHeld, reconcile.AlertRepeat, reconcile.AlertResolved}, result.Outcome) {
		s.Log.Warn("an alert held nothing", "method", methodAlert, "actor", actor, "outcome", result.Outcome, "sandbox", result.Name, "error", result.Message)
	}
}

// logAlertsStop logs the result of a hold's stop, which may end after the alert has been answered.
func logAlertsStop(log *slog.Logger, done *reconcile.Report) {
	render.LogEvidence(log, done.Evidence)
	if err := done.Err(); err != nil {
		log.Error("problem", "method", methodAlert, "error", err)
	}
}
