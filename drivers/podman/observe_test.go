package podman

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestAnInspectionThatMeetsTheContainersExitIsRepeated(t *testing.T) {
	id := strings.Repeat("a", 64)
	var failed atomic.Bool
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.Contains(r.URL.Path, id) && !failed.Swap(true) {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, `{"message": "read /proc/12706/cgroup: no such process"}`) // As Podman 4.3 answers.
			return
		}
		fmt.Fprintf(w, `{"Id": %q, "Name": "/box", "State": {"Status": "exited"}, "Config": {}, "HostConfig": {}}`, id)
	}))
	defer service.Close()
	d, err := Open(schema.Target{Host: "tcp://" + service.Listener.Addr().String()}, rig.Lookup(nil))
	rig.Must(t, err)
	defer d.Close()

	if sb, err := d.Inspect(t.Context(), drivers.Ref{Name: "box", NativeID: id}); err != nil || sb.Phase != schema.Suspended {
		t.Errorf("box is %s, and the error is %v", sb.Phase, err)
	}
}
