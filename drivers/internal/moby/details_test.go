package moby

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

// detailedHold was closed so many seconds after the first.
func detailedHold(sandbox, hold, second int) schema.Record {
	r, at := pastHold(sandbox, hold, schema.Closed), time.Date(2027, 1, 2, 9, 0, second, 123e6, time.UTC)
	r.PhaseBefore, r.Actor, r.ReleasedBy, r.ClosedBy = schema.Running, "ana", "ben", "cy"
	r.CreatedAt, r.ReleasedAt, r.ClosedAt = at, at, at
	r.Reason, r.ReleaseReason = "it leaks data", "false alarm"
	return r
}

func isStored(t *testing.T, d *Driver, want schema.Record) bool {
	t.Helper()
	records, err := d.Markers(t.Context(), drivers.Sandbox{Ref: drivers.Ref{Name: "renamed", NativeID: want.NativeID}})
	must(t, err)
	return slices.Contains(records, want)
}

func TestALargeIncidentKeepsItsDetailsAndDisplacesTheOldest(t *testing.T) {
	t.Parallel()
	const past, held = 1000, 1000
	s := &volumeStore{volumes: map[string]map[string]string{}}
	d := serve(t, s.ServeHTTP)
	for i := range past {
		s.putOne(t, detailedHold(i, i, i))
	}
	must(t, d.Tidy(t.Context()))
	var incident []schema.Record
	for i := range held {
		r := detailedHold(i, past, past+i)
		r.Reason, r.ReleaseReason = strings.Repeat("x", schema.MaxReasonBytes), strings.Repeat("y", schema.MaxReasonBytes)
		s.putOne(t, r)
		incident = append(incident, r)
	}
	must(t, d.Tidy(t.Context()))

	markers, err := d.allMarkers(t.Context())
	must(t, err)
	records, err := d.recordsWithDetails(t.Context(), markers)
	must(t, err)
	records = slices.DeleteFunc(records, func(r schema.Record) bool { return r.ID != incident[0].ID || r.ClosedBy == "" })
	if len(records) != held || !isStored(t, d, incident[0]) || isStored(t, d, detailedHold(0, 0, 0)) {
		t.Errorf("%d of the incident's %d holds have details, or those of the oldest hold are kept", len(records), held)
	}
	for name, labels := range s.volumes {
		if size := len(labels[detailsLabel]); size > drawerBytes {
			t.Errorf("%s has %d bytes of details", name, size)
		}
	}
	if len(s.volumes) > shelves+drawers {
		t.Errorf("%d volumes are left", len(s.volumes))
	}
}

func detailedStore(t *testing.T, closed int) *volumeStore {
	t.Helper()
	s := &volumeStore{volumes: map[string]map[string]string{}}
	for i := range closed {
		s.put(t, detailedHold(i%2, i, i))
	}
	return s
}

// As in TestTidyingChangesNoHoldAtAnyInstant, another tidier overtakes this one at each write.
func TestTidyingLosesNoDetailsAtAnyInstant(t *testing.T) {
	for pause, paused := 0, true; paused; pause++ {
		s, closed := detailedStore(t, 7), 7
		other := serve(t, s.ServeHTTP)
		check := func() {
			for i := range closed {
				if !isStored(t, other, detailedHold(i%2, i, i)) {
					t.Errorf("paused at write %d, hold %d has lost its details", pause, i)
				}
			}
		}
		writes := 0
		paused = false
		d := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				if writes++; writes == pause+1 {
					check()
					for paused = true; closed < 14; closed++ {
						s.put(t, detailedHold(closed%2, closed, closed))
					}
					must(t, other.Tidy(t.Context()))
				}
			}
			s.ServeHTTP(w, r)
		})
		must(t, d.Tidy(t.Context()))
		check()
	}
}

func TestADrawerThatTheEngineRefusesKeepsNoMarkerFromBeingTidied(t *testing.T) {
	s := detailedStore(t, 7)
	s.capacity = 7 + 4 // The Closed markers, and an archive for each of two names and two containers.
	err := serve(t, s.ServeHTTP).Tidy(t.Context())
	if err == nil || len(s.volumes) != 4 || len(s.holds()) != 7 {
		t.Errorf("Tidy gives %v, and leaves %d volumes with %d holds", err, len(s.volumes), len(s.holds()))
	}
}
