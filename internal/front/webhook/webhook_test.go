package webhook

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func about(kind reconcile.NotificationKind, text string) reconcile.Notification {
	return reconcile.Notification{Kind: kind, Address: schema.Address{Target: "docker", Name: "a"}, Text: text}
}

func TestALargeHoldIsOneMessageWithItsTroubleFirst(t *testing.T) {
	var m message
	for i := range 500 {
		m.add(about(reconcile.NotifyHold, fmt.Sprint("Held ", i, strings.Repeat(" @all", 50))))
	}
	m.add(about(reconcile.NotifyUnconfirmed, "Sandbox 7 may still be running"))
	var got message
	rig.Must(t, json.Unmarshal(m.encode(), &got))
	if !strings.HasPrefix(got.Text, "Sandbox 7 may still be running\nHeld 0 ＠all") || !strings.HasSuffix(got.Text, "And 494 more. In all: hold 500, unconfirmed 1.") ||
		utf8.RuneCountInString(got.Text) > 2000 || len(got.Notifications) != maxListed || !strings.Contains(got.Notifications[1].Text, "@all") {
		t.Errorf("%d notifications, with the text:\n%s", len(got.Notifications), got.Text)
	}
}

func TestWhatComesDuringAPostSharesTheNext(t *testing.T) {
	t.Parallel()
	posts, proceed := make(chan message, 10), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var m message
		_ = json.NewDecoder(r.Body).Decode(&m)
		posts <- m
		<-proceed
	}))
	defer server.Close()
	w := New(server.URL)
	w.Send(about(reconcile.NotifyHold, "first"))
	first := <-posts
	for range 500 {
		w.Send(about(reconcile.NotifyHold, "later"))
	}
	close(proceed)
	w.Close(time.Minute)
	second := <-posts
	if unsent, cause := w.Unsent(); first.Text != "first" || second.count() != 500 || len(posts)+unsent > 0 {
		t.Errorf("got %q, then %d, then %d more posts, and %v", first.Text, second.count(), len(posts), cause)
	}
}

func TestAFailureIsToldWithoutTheURL(t *testing.T) {
	t.Parallel()
	var hiccups atomic.Int32
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/hang":
			<-r.Context().Done()
		case "/moved":
			http.Redirect(w, r, "/hiccup", http.StatusFound)
		case "/hiccup":
			if hiccups.Add(1) == 1 {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		default:
			http.Error(w, r.URL.String(), http.StatusNotFound)
		}
	})
	server, untrusted, dead := httptest.NewServer(handler), httptest.NewUnstartedServer(handler), httptest.NewServer(handler)
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	defer server.Close()
	defer untrusted.Close()
	dead.Close()
	var cases sync.WaitGroup
	defer cases.Wait()
	for url, want := range map[string]string{
		server.URL + "/hiccup": "0 <nil>",
		server.URL + "/hang":   "1 it did not answer in time",
		server.URL + "/moved":  "1 it answered 302 Found",
		server.URL + "/secret": "1 it answered 404 Not Found",
		untrusted.URL:          "1 its certificate is not trusted",
		dead.URL:               "1 connection refused",
		"secret\x00":           "1 it is not an http:// or https:// URL",
	} {
		cases.Go(func() {
			w, patience := New(url), time.Minute
			if strings.HasSuffix(url, "hang") {
				patience = 100 * time.Millisecond
			}
			w.Send(about(reconcile.NotifyHold, "Held a"))
			w.Close(patience)
			if unsent, cause := w.Unsent(); fmt.Sprint(unsent, " ", cause) != want {
				t.Errorf("%q gives %d and %v, want %s", url, unsent, cause, want)
			}
		})
	}
}
