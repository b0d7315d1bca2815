package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

func TestPatienceLimitsAWriteAndNotAReply(t *testing.T) {
	const brief = time.Second
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dropped := make(chan struct{})
			server := httptest.NewUnstartedServer(impatient(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.(http.Flusher).Flush()
				select {
				case <-time.After(3 * brief):
					_, _ = io.Copy(w, endless{})
				case <-r.Context().Done():
				}
				close(dropped)
			}), brief))
			server.EnableHTTP2, server.Config.ReadTimeout = http2, 2*brief
			server.StartTLS()
			defer server.Close()

			response, err := server.Client().Post(server.URL, "", io.LimitReader(endless{}, 1))
			rig.Must(t, err)
			defer response.Body.Close()
			if _, err := io.ReadFull(response.Body, make([]byte, 1)); err != nil {
				t.Errorf("a reply that paused was cut: %v", err)
			}
			<-dropped // This reader has stopped reading.
		})
	}
}
