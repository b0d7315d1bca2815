package moby

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/container"

	"github.com/sandhold/sandhold/drivers"
)

func TestAPolicyUpdateIsRepeatedOnlyIfTheRuntimeRefusedIt(t *testing.T) {
	for message, repeated := range map[string]bool{
		"Cannot update container c0ffee: runc did not terminate successfully": true,
		"updating container: `runc update c0ffee` failed: exit status 1":      true,
		"the database is broken": false,
	} {
		var refused atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if strings.HasSuffix(r.URL.Path, "/update") && !refused.Swap(true) {
				w.WriteHeader(http.StatusInternalServerError)
			}
			fmt.Fprintf(w, `{"message": %q}`, message)
		}))
		t.Cleanup(server.Close)
		endpoint, err := ParseEndpoint("tcp://" + server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		d, err := New(Product{Name: "engine"}, endpoint)
		if err != nil {
			t.Fatal(err)
		}
		c := Container{Sandbox: drivers.Sandbox{Ref: drivers.Ref{NativeID: "c0ffee"}}}
		if err := d.setPolicy(t.Context(), c, container.RestartPolicy{}); (err == nil) != repeated {
			t.Errorf("after %q it gives %v", message, err)
		}
	}
}
