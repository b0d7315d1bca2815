package moby

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// serve returns a driver for a server of API 1.41 that answers all else with the handler.
func serve(t *testing.T, handler http.HandlerFunc) *Driver {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Api-Version", "1.41"); r.URL.Path != "/_ping" {
			handler(w, r)
		}
	}))
	t.Cleanup(server.Close)
	endpoint, err := ParseEndpoint(server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	d, err := New(Product{Name: "Docker"}, endpoint)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestObserveIsThreeListsInTheEnginesVersion(t *testing.T) {
	var mutex sync.Mutex
	var requests []string
	d := serve(t, func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		requests = append(requests, r.Method+" "+r.URL.Path)
		if strings.HasSuffix(r.URL.Path, "/volumes") {
			fmt.Fprint(w, `{}`)
		} else {
			fmt.Fprint(w, `[{"Id":"1","Names":["/db","/web/store"]},{"Id":"2","Names":["/web"]}]`)
		}
	})
	snapshot, err := d.Observe(t.Context(), nil)
	if err != nil || len(snapshot.Sandboxes) != 2 || snapshot.Sandboxes[0].Name != "db" {
		t.Errorf("Observe gives %+v, %v", snapshot, err)
	}
	if slices.Sort(requests); !slices.Equal(requests, []string{"GET /v1.41/containers/json", "GET /v1.41/volumes", "GET /v1.41/volumes"}) {
		t.Errorf("the requests are %q", requests)
	}
}

func TestABadRequestIsNotRepeatedInTheSameVersion(t *testing.T) {
	requests := 0
	d := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests++
		http.Error(w, "invalid filter", http.StatusBadRequest)
	})
	if _, err := d.List(t.Context()); requests != 1 || !errors.Is(err, drivers.ErrNoEffect) {
		t.Errorf("%d requests give %v", requests, err)
	}
}

func TestOnlyTheEnginesOwnNotFoundIsMissing(t *testing.T) {
	for body, want := range map[string]schema.Phase{"No such container: a": schema.Missing, "page not found": schema.Unknown} {
		d := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusNotFound) })
		sb, err := d.Inspect(t.Context(), drivers.Ref{Name: "box", NativeID: strings.Repeat("a", 64)})
		if sb.Phase != want || (err == nil) != (want == schema.Missing) {
			t.Errorf("%q gives %s, %v", body, sb.Phase, err)
		}
	}
}

func TestOnlyARefusalOfTheFirstWriteHasNoEffect(t *testing.T) {
	records := []schema.Record{
		{Name: "box", Hold: schema.Hold{ID: "old", State: schema.Released}},
		{Name: "box", Hold: schema.Hold{ID: "new"}},
	}
	for _, c := range []struct {
		accepted, status int
		noEffect         bool
	}{{0, http.StatusForbidden, true}, {0, http.StatusInternalServerError, false}, {1, http.StatusForbidden, false}} {
		var written []string
		d := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if len(written) == c.accepted {
				http.Error(w, "no", c.status)
				return
			}
			body, _ := io.ReadAll(r.Body)
			written = append(written, string(body))
			_, _ = w.Write(body)
		})
		err := d.Mark(t.Context(), drivers.Sandbox{}, records)
		if err == nil || errors.Is(err, drivers.ErrNoEffect) != c.noEffect {
			t.Errorf("%+v gives %v", c, err)
		}
		if len(written) > 0 && !strings.Contains(written[0], "new-active") {
			t.Errorf("the first write is %s, want the Active record", written[0])
		}
	}
}

func TestAPolicyIsSetInSpiteOfACrashAtThatInstant(t *testing.T) {
	for failure, want := range map[string]int{
		"Cannot update container a: cannot update a stopped container":   2,
		"Cannot update container a: runc did not terminate successfully": 2,
		"updating container: `runc update a` failed: exit status 1":      2,
		"disk full": 1,
	} {
		requests := 0
		d := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests++; requests == 1 {
				http.Error(w, failure, http.StatusInternalServerError)
				return
			}
			fmt.Fprint(w, `{}`)
		})
		err := d.setPolicy(t.Context(), Container{Sandbox: drivers.Sandbox{Ref: drivers.Ref{NativeID: "a"}}}, container.RestartPolicy{})
		if requests != want || (err == nil) != (want == 2) {
			t.Errorf("%q gives %v after %d requests", failure, err, requests)
		}
	}
}

func TestEveryStateHasItsPhase(t *testing.T) {
	for state, want := range map[string]struct {
		phase   schema.Phase
		stopped bool
	}{
		"running": {schema.Running, false}, "restarting": {schema.Starting, false}, "stopping": {schema.Stopping, false},
		"paused": {schema.Paused, false}, "created": {schema.Suspended, true}, "initialized": {schema.Suspended, true},
		"exited": {schema.Suspended, true}, "dead": {schema.Failed, true}, "removing": {schema.Deleting, true},
		"hibernating": {schema.Unknown, false},
	} {
		if sb := FromSummary(Summary{State: state}); sb.Phase != want.phase || sb.Stopped() != want.stopped {
			t.Errorf("%s is %s; stopped: %t", state, sb.Phase, sb.Stopped())
		}
	}
}

func TestPodmanComposeIsNoOwner(t *testing.T) {
	if got := owner(map[string]string{"PODMAN_SYSTEMD_UNIT": "podman-compose@lab.service"}); got != "" {
		t.Errorf("the owner is %q", got)
	}
}

func TestAReplacementThatWasLeftBehindIsNoLongerInterim(t *testing.T) {
	for _, c := range []struct {
		state   string
		age     time.Duration
		interim bool
	}{{"created", time.Minute, true}, {"created", time.Hour, false}, {"running", time.Minute, false}, {"exited", time.Minute, false}} {
		replacement := FromSummary(Summary{Names: []string{"/0123456789ab_db"}, State: c.state, Created: time.Now().Add(-c.age).Unix()})
		placeInProject(&replacement)
		if replacement.Interim != c.interim || replacement.Exempt == "" {
			t.Errorf("%+v gives Interim %t and Exempt %q", c, replacement.Interim, replacement.Exempt)
		}
	}
}
