package moby

import (
	"net/http"
	"testing"
)

func TestAnOwnersLabelDoesNotCountOnceItsImageIsGone(t *testing.T) {
	for status, want := range map[int]string{http.StatusNotFound: "", http.StatusForbidden: "Kubernetes"} {
		d := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		c := FromSummary(Summary{ID: "a", ImageID: "sha256:1", Labels: map[string]string{"io.kubernetes.pod.uid": "1"}})
		if err := d.readLabels(t.Context(), &c); err != nil || c.Owner != want {
			t.Errorf("if its image gives %d, its owner is %q: %v", status, c.Owner, err)
		}
	}
}
