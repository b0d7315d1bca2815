package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sandholdv1 "github.com/sandhold/sandhold/api/sandhold/v1"
)

func TestOnlyLoopbackIsReachedInClearText(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:1":                   "http://127.0.0.1:1",
		"[::1]:1":                       "http://[::1]:1",
		"localhost:1":                   "http://localhost:1",
		"http://localhost:1":            "http://localhost:1",
		"https://localhost:1":           "https://localhost:1",
		"host.invalid:1":                "https://host.invalid:1",
		"localhost.invalid:1":           "https://localhost.invalid:1",
		"https://host.invalid/prefix":   "https://host.invalid/prefix",
		"http://host.invalid:1":         "not loopback",
		"HTTP://127.0.0.1.invalid:1":    "not loopback",
		"http://localhost@host.invalid": "write the server's address",
		"host.invalid":                  "write the server's address",
		":1":                            "write the server's address",
		"unix://relative":               "write the server's address",
		"/api.sock":                     "write the server's address",
		"":                              "write the server's address",
	} {
		if u, err := baseURL(address, false); err == nil && u.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %s", address, u, err, want)
		}
	}
	if u, err := baseURL("127.0.0.1:1", true); err != nil || u.Scheme != "https" {
		t.Errorf("with TLS settings: %v, %v", u, err)
	}
	if onlyLoopback("tcp", "192.0.2.1:1", nil) == nil {
		t.Error("a name that resolves off loopback would be dialled")
	}
}

func TestABadTokenIsRefusedWithoutBeingShown(t *testing.T) {
	if _, err := NewClient("127.0.0.1:1", Options{Token: "secret\n"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestATokenFollowsNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	client, err := NewClient(server.URL, Options{Token: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	_, err = client.Plan(t.Context(), &sandholdv1.PlanRequest{})
	if err == nil || ProblemOf(err) != nil || ReportOf(err) != nil || ProblemOf(errors.New("plain")) != nil {
		t.Errorf("got %v", err)
	}
}
