package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

// chatCmd points SANDHOLD_NOTIFY_URL at a new server, which adds each body to chat.log.
func chatCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 1 || args[0] != "up" && args[0] != "hang" && args[0] != "down" {
		ts.Fatalf("usage: chat up|hang|down")
	}
	log, err := os.OpenFile(ts.MkAbs("chat.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	ts.Check(err)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = log.Write(append(body, '\n')) // The script finds the line missing.
		if args[0] == "hang" {
			<-r.Context().Done()
		}
	}))
	ts.Defer(func() { server.CloseClientConnections(); server.Close(); _ = log.Close() })
	if args[0] == "down" {
		server.Close()
	}
	ts.Setenv("SANDHOLD_NOTIFY_URL", server.URL+"/hooks/s3cret")
}
