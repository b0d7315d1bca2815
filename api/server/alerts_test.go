package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const firstHoldID = "alert-c0ffee-20270131T170000.25Z"

// alertFixture has sandboxes that have all opted in.
func alertFixture(t *testing.T, sandboxes int) *fixture {
	f := newFixture(t, sandboxes)
	for i := range f.desired.Sandboxes {
		f.desired.Sandboxes[i].HoldOnAlert = true
	}
	return f
}

func firing(sandbox, fingerprint string) string {
	return fmt.Sprintf(`{"status": "firing", "fingerprint": %q, "startsAt": "2027-01-31T18:00:00.25+01:00",
		"labels": {"alertname": "Miner", "sandbox": %q}, "annotations": {"summary": "hunter2"}}`, fingerprint, sandbox)
}

func (f *fixture) postAlerts(token, body string) (int, string) {
	request, _ := http.NewRequestWithContext(f.Context(), http.MethodPost, "http://"+f.address+alertsPath, strings.NewReader(body))
	response, err := f.http2("Bearer " + token).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(reply)
}

// outcomes sends the alerts in one request, and returns its status and what became of each.
func (f *fixture) outcomes(alerts ...string) string {
	status, body := f.postAlerts(f.secret, `{"alerts": [`+strings.Join(alerts, ",")+`]}`)
	var reply alertsReply
	if json.Unmarshal([]byte(body), &reply) != nil {
		return fmt.Sprint(status, " ", body)
	}
	got := fmt.Sprint(status)
	for _, result := range reply.Alerts {
		got += " " + string(result.Outcome)
	}
	return got
}

func (f *fixture) alert(want string, alerts ...string) {
	f.Helper()
	if got := f.outcomes(alerts...); got != want {
		f.Fatalf("got %s, want %s\n%s", got, want, f.logged())
	}
}

func (f *fixture) awaitStop(name string) {
	f.Helper()
	rig.Eventually(f, func() error {
		if s := f.get(name); !s.StopConfirmed || len(s.Intents) > 0 {
			return errors.New(name + " has not stopped")
		}
		return nil
	})
}

// restart serves again, from the state at that path.
func (f *fixture) restart(stateFile string, config reconcile.Config) {
	f.Helper()
	if f.stop != nil {
		f.stop()
	}
	store, err := state.Open(f.Context(), filepath.Join(f.dir, stateFile))
	rig.Must(f, err)
	f.Cleanup(func() { _ = store.Close() })
	config.Store, config.Open = store, func(schema.Target) (drivers.Driver, error) { return f.fake, nil }
	f.config.Reconciler = reconcile.New(config)
	f.start()
}

func TestAnAlertIsAnsweredOnceItsHoldIsRecorded(t *testing.T) {
	f := alertFixture(t, 2)
	stopping, proceed := f.stall("Suspend")
	f.start().alert("200 held", firing("s0000", "c0ffee"))
	<-stopping
	got := f.get("s0000")
	if h := got.Holds[0]; h.Id != firstHoldID || h.Reason != "Miner" || h.Actor != "admin" || !got.MarkerConfirmed || got.StopConfirmed {
		t.Errorf("got %v", got)
	}
	proceed()
	f.awaitStop("s0000")
	f.alert("200 resolved", strings.Replace(firing("s0000", "c0ffee"), "firing", "resolved", 1))
	if !f.get("s0000").Held || f.get("s0001").Held {
		t.Error("the wrong sandboxes are held")
	}
}

func TestRepeatsCostNothingAndOutlastTheirHold(t *testing.T) {
	f := alertFixture(t, 1)
	var calls atomic.Int32
	f.fake.Intercept = func(_ context.Context, _ drivertest.Call, next func() error) error { calls.Add(1); return next() }
	alert := firing("s0000", "c0ffee")
	f.start()
	var senders sync.WaitGroup
	var held atomic.Int32
	for range 8 {
		senders.Go(func() { held.Add(int32(strings.Count(f.outcomes(alert, alert), "held"))) })
	}
	senders.Wait()
	f.awaitStop("s0000")
	events, log, before := len(f.history()), f.logged(), calls.Load()
	f.alert("200"+strings.Repeat(" repeat", 10_000), slices.Repeat([]string{alert}, 10_000)...)
	// The stop's last look may still have been to come.
	if more := calls.Load() - before; held.Load() != 1 || more > 2 || len(f.history()) != events || f.logged() != log {
		t.Errorf("%d were answered as held, and then came %d calls, the history %v and the log %s", held.Load(), more, f.history(), f.logged())
	}

	f.release(firstHoldID, "s0000")
	f.restart("empty.db", reconcile.Config{})
	f.alert("200 repeat", alert)
	_, err := f.client.Resume(t.Context(), &pb.ResumeRequest{Names: []string{"s0000"}})
	rig.Must(t, err)
	f.restart("also-empty.db", reconcile.Config{})
	f.alert("200 repeat", alert)
	if got := f.fake.Get("s0000").Phase; got != schema.Running {
		t.Errorf("it is %s", got)
	}
	f.alert("200 held", strings.Replace(alert, "T18", "T19", 1))
}

func TestEachAlertOfARequestIsJudgedByItself(t *testing.T) {
	f := alertFixture(t, 4)
	f.desired.Sandboxes[1].HoldOnAlert = false
	f.fake.Change("s0002", func(sb *drivers.Sandbox) { sb.Created = time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC) })
	team := map[string]string{"team": "ml"}
	f.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "member"}, Phase: schema.Running, Labels: team})
	f.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "stranger"}, Phase: schema.Running})
	f.fake.Change("s0001", func(sb *drivers.Sandbox) { sb.Labels = team })
	f.desired.Sandboxes = append(f.desired.Sandboxes,
		schema.Sandbox{Key: "team", Address: schema.Address{Target: "docker"}, Match: &schema.Match{Labels: team}, HoldOnAlert: true})
	f.start().alert("200 not_found not_found not_opted_in not_opted_in too_old ambiguous held held",
		firing("nobody", "1"), firing("docker/nobody", "2"), firing("s0001", "3"), firing("stranger", "4"), firing("s0002", "5"),
		firing("team", "6"), firing("member", "7"), firing("docker/s0000", "8"))
	f.alert("400 malformed held", `{"status": "firing"}`, firing("s0003", "9"))
	for name, held := range map[string]bool{"s0000": true, "s0001": false, "s0002": false, "s0003": true, "member": true, "stranger": false} {
		if f.get("docker/"+name).Held != held {
			t.Errorf("%s: held is not %v", name, held)
		}
	}
	if log := f.logged(); !strings.Contains(log, "outcome=not_opted_in sandbox=s0001") || strings.Contains(log, "hunter2") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestANameOnTwoEnginesHoldsNothing(t *testing.T) {
	f := alertFixture(t, 0)
	engines := map[schema.Driver]*drivertest.Fake{schema.Docker: {Endpoint: "a"}, schema.Podman: {Endpoint: "b"}}
	for driver, engine := range engines {
		engine.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "twin"}, Phase: schema.Running})
		f.desired.Sandboxes = append(f.desired.Sandboxes,
			schema.Sandbox{Key: string(driver), Address: schema.Address{Target: string(driver), Name: "twin"}, HoldOnAlert: driver == schema.Docker})
	}
	f.config.Reconciler = reconcile.New(reconcile.Config{Store: f.store, Open: func(target schema.Target) (drivers.Driver, error) { return engines[target.Driver], nil }})
	f.start().alert("200 ambiguous", firing("twin", "1"))
	if events := f.history(); len(events) > 0 {
		t.Error(events)
	}
}

func TestAMalformedAlertIsToldWhy(t *testing.T) {
	f := alertFixture(t, 1).start()
	with := func(from, to string) string {
		return `{"alerts": [` + strings.Replace(firing("s0000", "c0ffee"), from, to, 1) + `]}`
	}
	for body, want := range map[string]string{
		``: "unexpected end of JSON", `[]`: "a JSON array is out of place", `{"alerts": []}`: "no alerts", `{"alerts": [null]}`: "status",
		`{"alerts": 1}`:                     "a JSON number is out of place in alerts",
		with(`"firing"`, `"pending"`):       "neither firing nor resolved",
		with(`c0ffee`, ``):                  "fingerprint",
		with(`c0ffee`, `../x`):              "fingerprint",
		with(`+01:00`, ``):                  "startsAt",
		with(`"Miner"`, `" "`):              "alertname",
		with(`"Miner"`, `7`):                "a JSON number is out of place in labels",
		with(`"sandbox"`, `"pod"`):          "no label names a sandbox",
		with(`"sandbox"`, `"container_id"`): "12 to 64 hex digits",
		with(`s0000`, `s0000\u001b[2J`):     "its label sandbox",
		with(`s0000`, `docker/`):            "its label sandbox",
	} {
		if status, reply := f.postAlerts(f.secret, body); status != http.StatusBadRequest || !strings.Contains(reply, want) {
			t.Errorf("%s: got %d %s, want 400 and %q", body, status, reply, want)
		}
	}
	if status, reply := f.postAlerts(f.secret, with("hunter2", strings.Repeat("x", maxAlertsBytes))); status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d %s", status, reply)
	}
	if events := f.history(); len(events) > 0 {
		t.Error(events)
	}
}

func TestAHoldByHandDoesNotUseUpTheLimit(t *testing.T) {
	f := alertFixture(t, 2)
	f.config.AlertLimit = 1
	f.restart("kept.db", reconcile.Config{})
	byHand := reconcile.HoldRequest{Scope: reconcile.Scope{Names: []string{nameOf(0)}}, ID: "alert-4711", Reason: "a ticket"}
	_, err := f.config.Reconciler.Hold(t.Context(), f.config.Files(t.Context()), byHand)
	if got := f.outcomes(firing(nameOf(1), "1")); err != nil || got != "200 held" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAStormStopsAtTheLimitAlsoAfterARestart(t *testing.T) {
	f := alertFixture(t, 30)
	f.config.AlertLimit = 3
	var ahead atomic.Int64
	var told atomic.Int32
	config := reconcile.Config{
		Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) },
		Notify: func(n reconcile.Notification) {
			if n.Kind == reconcile.NotifyAlertLimit {
				told.Add(1)
			}
		},
	}
	f.restart("kept.db", config)
	var senders sync.WaitGroup
	var held, refused atomic.Int32
	for i := range 28 {
		senders.Go(func() {
			switch f.outcomes(firing(nameOf(i), "1")) {
			case "200 held":
				held.Add(1)
			case "503 over_limit":
				refused.Add(1)
			}
		})
	}
	senders.Wait()
	f.restart("kept.db", config)
	if held.Load() != 3 || refused.Load() != 25 || told.Load() != 1 || !strings.Contains(f.logged(), "limit of sandboxes in ten minutes (3)") {
		t.Fatalf("%d were held and %d refused, with %d notifications and the log:\n%s", held.Load(), refused.Load(), told.Load(), f.logged())
	}
	f.alert("503 over_limit", firing("s0028", "1"))
	ahead.Store(int64(11 * time.Minute))
	f.alert("200 held", firing("s0029", "1"))
}

func TestANoisySandboxShieldsNoOther(t *testing.T) {
	f := alertFixture(t, 2)
	f.config.AlertLimit = 2
	f.start().alert("200 held held", firing("s0000", "1"), firing("s0000", "2"))
	f.alert("503 over_limit held", firing("s0000", "3"), firing("s0001", "4"))
}

func TestAnAlertThatCannotBeJudgedIsAskedForAgain(t *testing.T) {
	f := alertFixture(t, 1)
	var broken, down atomic.Bool
	f.config.Files = func(context.Context) schema.Desired {
		if broken.Load() {
			return schema.Desired{Sandboxes: f.desired.Sandboxes, Err: errors.New("a typo")}
		}
		return f.desired
	}
	f.fake.Intercept = func(_ context.Context, _ drivertest.Call, next func() error) error {
		if down.Load() {
			return errors.New("down")
		}
		return next()
	}
	f.start()
	for i, fault := range []*atomic.Bool{&broken, &down} {
		fault.Store(true)
		f.alert("503 undecided", firing("s0000", fmt.Sprint(i)))
		fault.Store(false)
	}
	if events := f.history(); len(events) > 0 {
		t.Error(events)
	}
	rig.Eventually(t, func() error {
		if got := f.outcomes(firing("s0000", "0")); got != "200 held" {
			return errors.New(got)
		}
		return nil
	})
}

func TestAlertsKeepToTheirTokensScopeAndBounds(t *testing.T) {
	f := alertFixture(t, 2)
	f.fake.Change("s0001", func(sb *drivers.Sandbox) { sb.Labels = map[string]string{"team": "ml"} })
	guest, err := f.tokens.Create(tokens.Token{Name: "guest", Scopes: []tokens.Scope{tokens.Hold}, Limits: tokens.Limits{Match: map[string]string{"team": "ml"}}})
	rig.Must(t, err)
	send := func(token, sandbox string) string {
		status, reply := f.postAlerts(token, `{"alerts": [`+firing(sandbox, "1")+`]}`)
		return strings.ReplaceAll(fmt.Sprint(status, " ", reply), sandbox, "NAME")
	}
	f.start()
	if wrong, reader := send("x", "s0000"), send(f.token("reader", tokens.Read), "s0000"); wrong[:3] != "401" || reader[:3] != "403" {
		t.Errorf("got %s and %s", wrong, reader)
	}
	f.alert("200 held", firing("s0000", "1")) // The guest must not get this answer from memory.
	for _, prefix := range []string{"", "docker/"} {
		if outside, absent := send(guest, prefix+"s0000"), send(guest, prefix+"s0009"); outside != absent || !strings.Contains(outside, "not_found") {
			t.Errorf("a sandbox outside gives %s, and none gives %s", outside, absent)
		}
	}
	if got := send(guest, "s0001"); !strings.Contains(got, `"held"`) {
		t.Error(got)
	}
}
