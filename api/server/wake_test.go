package server

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// wakeReply is what a proxy gets.
type wakeReply struct {
	status int
	header http.Header
	body   string
}

// askProxy sends a line such as "GET /wake/s0000", with the headers of a visitor who hopes for a long lease.
func (f *fixture) askProxy(line string, want int) wakeReply {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(f.Context(), method, "http://"+f.address+path, nil)
	rig.Must(f, err)
	request.Header = http.Header{"Authorization": {"Bearer " + f.secret}, "For": {"7d"}, "Sandhold-For": {"7d"}}
	response, err := http.DefaultTransport.RoundTrip(request)
	rig.Must(f, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rig.Must(f, err)
	if response.StatusCode != want {
		f.Fatalf("%s: got %s with %q, want %d", line, response.Status, body, want)
	}
	return wakeReply{response.StatusCode, response.Header, string(body)}
}

func TestOnlyThePathChoosesTheLengthOfAWake(t *testing.T) {
	f := newSleepingFixture(t, 1).start()
	for _, c := range []struct {
		line   string
		length time.Duration
	}{
		{"GET /wake/s0000?for=7d&timeout=bad", time.Minute},
		{"HEAD /wake/for=1h/docker/s0000", time.Hour},
		{"GET /wake/timeout=1m/for=1d/s0000", 24 * time.Hour},
	} {
		reply := f.askProxy(c.line, http.StatusOK)
		s := f.get("s0000")
		if left := time.Until(s.Lease.GetUntil().AsTime()); left < c.length/2 || left > 2*c.length || s.Lease.Holder != "admin" {
			t.Errorf("%s: the lease is %v", c.line, s.Lease)
		}
		if phase := f.fake.Get("s0000").Phase; phase != schema.Running || reply.header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s: it is %s after %+v", c.line, phase, reply)
		}
	}
}

func TestAFailedWakeSaysWhyInOneInertLine(t *testing.T) {
	f := newSleepingFixture(t, 3)
	f.desired.Sandboxes[2].Mode, f.desired.Sandboxes[2].IdleAfter = schema.ModeSuspended, 0
	f.start().hold("H1", "s0001")
	for path, want := range map[string]struct {
		status       int
		code, holdID string
	}{
		"s0001":                {403, "HELD", "H1"},
		"s0002":                {403, "AGAINST_FILES", ""},
		"nobody":               {404, "NOT_FOUND", ""},
		"docker/nobody":        {404, "NOT_FOUND", ""},
		"%1b%5b2J%0a":          {404, "NOT_FOUND", ""},
		"":                     {400, "INVALID_ARGUMENT", ""},
		"for=1h":               {400, "INVALID_ARGUMENT", ""},
		"for=/s0000":           {400, "INVALID_ARGUMENT", ""},
		"for=0s/s0000":         {400, "INVALID_ARGUMENT", ""},
		"for=8d/s0000":         {400, "INVALID_ARGUMENT", ""},
		"for=1m/for=7d/s0000":  {400, "INVALID_ARGUMENT", ""},
		"timeout=0s/s0000":     {400, "INVALID_ARGUMENT", ""},
		"timeout=1h/s0000":     {400, "INVALID_ARGUMENT", ""},
		"%0d%0aX=%1b%0a/s0000": {400, "INVALID_ARGUMENT", ""},
	} {
		got := f.askProxy("GET /wake/"+path, want.status)
		if h := got.header; h.Get("Sandhold-Code") != want.code || h.Get("Sandhold-Hold-Id") != want.holdID || h.Get("Cache-Control") != "no-store" ||
			!strings.HasPrefix(h.Get("Content-Type"), "text/plain") || strings.Count(got.body, "\n") != 1 || strings.ContainsAny(got.body, "\x1b\r") {
			t.Errorf("%s: got %+v", path, got)
		}
	}
	f.askProxy("POST /wake/s0000", http.StatusMethodNotAllowed)
	for i := range 3 {
		if phase := f.fake.Get(nameOf(i)).Phase; phase != schema.Suspended {
			t.Errorf("%s is %s", nameOf(i), phase)
		}
	}
}

func TestAWakeGoesOnAfterItsTimeout(t *testing.T) {
	f := newSleepingFixture(t, 1)
	arrived, proceed := f.stall("Resume")
	reply := f.start().askProxy("GET /wake/timeout=50ms/s0000", http.StatusServiceUnavailable)
	if reply.header.Get("Retry-After") == "" {
		t.Errorf("got %+v", reply)
	}
	<-arrived
	proceed()
	f.askProxy("GET /wake/s0000", http.StatusOK)
	if len(arrived) > 0 {
		t.Error("it was started twice")
	}
}

func TestBrokenFilesAreNoRefusal(t *testing.T) {
	f := newSleepingFixture(t, 1)
	f.desired.Err = &schema.FileError{At: schema.Position{File: "a.yaml", Line: 1}, Message: "broken"}
	f.start().askProxy("GET /wake/s0000", http.StatusServiceUnavailable)
}

func TestNoFloodOfWakesFloodsTheLog(t *testing.T) {
	f := newSleepingFixture(t, 2).start()
	f.hold("H1", "s0001")
	secret, before := f.secret, f.logged()
	for range 20 {
		f.secret = "wrong"
		f.askProxy("GET /wake/s0000", http.StatusUnauthorized)
		f.secret = secret
		f.askProxy("GET /wake/s0000", http.StatusOK)
		f.askProxy("GET /wake/s0001", http.StatusForbidden)
	}
	if log := strings.TrimPrefix(f.logged(), before); strings.Count(log, "\n") != 3 || !strings.Contains(log, "msg=woke method=wake actor=admin sandbox=s0000") {
		t.Errorf("want a line for the token, the wake and the hold:\n%s", log)
	}
	for i := range 2 * sparingLines {
		f.askProxy(fmt.Sprint("GET /wake/guess", i), http.StatusNotFound)
	}
	if lines := strings.Count(f.logged(), "method=wake"); lines != sparingLines {
		t.Errorf("the log has %d lines about wakes", lines)
	}
}
