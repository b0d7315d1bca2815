package kubernetes

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

func TestTheClusterIsAskedForTheCallerUntilItHasAnswered(t *testing.T) {
	for status, want := range map[int]string{
		http.StatusCreated:             `"ana" false 1`,
		http.StatusNotFound:            `"" false 1`,
		http.StatusForbidden:           `"" false 1`,
		http.StatusInternalServerError: `"" true 2`,
	} {
		asked := 0
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			asked++
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprint(w, `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "status": {"userInfo": {"username": "ana"}}}`)
		}))
		d := &driver{dynamic: dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL})}
		_, _ = d.Caller(t.Context())
		name, err := d.Caller(t.Context())
		server.Close()
		if got := fmt.Sprintf("%q %t %d", name, err != nil, asked); got != want {
			t.Errorf("with status %d the name, whether it failed, and the requests are %s, want %s", status, got, want)
		}
	}
}
