package moby

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// volumeStore is an engine's volumes in memory, for more of them than an engine makes in a test's time.
type volumeStore struct {
	mutex   sync.Mutex
	volumes map[string]map[string]string
	writes  int
	// capacity, if set, is the most volumes that it creates. inUse is one that it will not remove.
	capacity int
	inUse    string
}

func (s *volumeStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch name := path.Base(r.URL.Path); {
	case r.Method == http.MethodPost:
		var v volume.Volume
		_ = json.NewDecoder(r.Body).Decode(&v)
		if s.capacity > 0 && len(s.volumes) >= s.capacity {
			http.Error(w, "exceeded num_locks", http.StatusInternalServerError)
			return
		}
		s.writes++
		s.volumes[v.Name] = v.Labels
		_ = json.NewEncoder(w).Encode(v)
	case r.Method == http.MethodDelete && name == s.inUse:
		http.Error(w, "volume is in use", http.StatusConflict)
	case r.Method == http.MethodDelete:
		s.writes++
		delete(s.volumes, name)
	case name == "volumes":
		by, _ := filters.FromJSON(r.URL.Query().Get("filters"))
		var list volume.ListResponse
		for name, labels := range s.volumes {
			if by.MatchKVList("label", labels) && by.Match("name", name) {
				list.Volumes = append(list.Volumes, &volume.Volume{Name: name, Labels: labels})
			}
		}
		_ = json.NewEncoder(w).Encode(list)
	case s.volumes[name] != nil:
		_ = json.NewEncoder(w).Encode(volume.Volume{Name: name, Labels: s.volumes[name]})
	default:
		http.Error(w, "no such volume", http.StatusNotFound)
	}
}

// put stores a marker for each state up to the hold's, as its life would have.
func (s *volumeStore) put(t *testing.T, r schema.Record) {
	t.Helper()
	for state := range r.State + 1 {
		r.State = state
		s.putOne(t, r)
	}
}

func (s *volumeStore) putOne(t *testing.T, r schema.Record) {
	t.Helper()
	text, err := drivers.EncodeMarker(r)
	must(t, err)
	s.volumes[markerName(r)] = map[string]string{MarkerLabel: text, nameLabel: r.Name, idLabel: r.NativeID, detailsLabel: drivers.EncodeDetails(drivers.DetailsLimit{}, r)}
}

// holds returns the state of each hold on each container, read as every version of sandhold does.
func (s *volumeStore) holds() map[closedHold]schema.HoldState {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var records []schema.Record
	for name, labels := range s.volumes {
		records = append(records, readMarker(volume.Volume{Name: name, Labels: labels}).Records...)
	}
	furthest := map[closedHold]schema.HoldState{}
	for _, r := range records {
		furthest[closing(r).anywhere()] = max(furthest[closing(r).anywhere()], r.State)
	}
	states := map[closedHold]schema.HoldState{}
	for _, r := range records {
		states[closing(r)] = furthest[closing(r).anywhere()]
	}
	return states
}

func (h closedHold) anywhere() closedHold { return closedHold{name: h.name, id: h.id} }

func pastHold(sandbox, hold int, state schema.HoldState) schema.Record {
	return schema.Record{
		Name: fmt.Sprint("box-", sandbox), NativeID: fmt.Sprintf("%064x", sandbox),
		Hold: schema.Hold{ID: fmt.Sprint("h-", hold), State: state},
	}
}

// untidyStore has archives, markers to merge into them, open holds, and holds with odd copies.
func untidyStore(t *testing.T) *volumeStore {
	t.Helper()
	s := &volumeStore{volumes: map[string]map[string]string{}}
	for i := range 14 {
		s.put(t, pastHold(i%2, i, schema.Closed))
		if i == 6 {
			must(t, serve(t, s.ServeHTTP).Tidy(t.Context()))
		}
	}
	s.put(t, pastHold(0, 0, schema.Active)) // A slow writer's.
	recreated := pastHold(1, 13, schema.Active)
	recreated.NativeID = strings.Repeat("f", 64)
	s.put(t, recreated)
	s.put(t, pastHold(0, 100, schema.Active))
	s.put(t, pastHold(1, 101, schema.Released))
	s.put(t, pastHold(2, 13, schema.Active))
	s.writes = 0
	return s
}

// tidiedVolumes is what untidyStore needs: an archive for each of two names and three
// containers, and the markers of three open holds.
const tidiedVolumes = 2 + 3 + 4

func TestTenThousandClosedHoldsLeaveFewVolumes(t *testing.T) {
	for name, sandboxes := range map[string]int{"of one sandbox": 1, "each of its own": 10_000} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &volumeStore{volumes: map[string]map[string]string{}}
			for i := range 10_000 {
				s.putOne(t, pastHold(i%sandboxes, i, schema.Closed))
			}
			before, d := s.holds(), serve(t, s.ServeHTTP)
			must(t, d.Tidy(t.Context()))
			if len(s.volumes)+tidyAt > 100 || !maps.Equal(s.holds(), before) {
				t.Errorf("%d volumes are left, with %d of %d holds", len(s.volumes), len(s.holds()), len(before))
			}
			last := pastHold(9_999%sandboxes, 9_999, schema.Closed)
			for _, ref := range []drivers.Ref{{Name: last.Name}, {Name: "renamed", NativeID: last.NativeID}} {
				records, err := d.Markers(t.Context(), drivers.Sandbox{Ref: ref})
				if err != nil || !slices.Contains(records, last) || len(records) > 10_000/sandboxes+500 {
					t.Errorf("%+v has %d records, %v; the last is among them: %t", ref, len(records), err, slices.Contains(records, last))
				}
			}
		})
	}
}

func TestAGuardAllowsAStartWithoutReadingTheArchives(t *testing.T) {
	s := untidyStore(t)
	must(t, serve(t, s.ServeHTTP).Tidy(t.Context()))
	d := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Query().Get("filters"), MarkerLabel) {
			http.Error(w, "the archives are too many to list", http.StatusGatewayTimeout)
			return
		}
		s.ServeHTTP(w, r)
	})
	judged := 0
	veto, err := d.Veto(t.Context(), func(markers []Marker) (string, error) {
		judged = len(markers)
		return "", nil
	})
	if veto != "" || err != nil || judged != 4 {
		t.Errorf("the guard says %q, %v, after reading %d markers for the 4 of open holds", veto, err, judged)
	}
}

// Before each write the tidier could be killed, so everything must be readable then. Or it
// could be slow, while another tidier does all the work and more holds are closed.
func TestTidyingChangesNoHoldAtAnyInstant(t *testing.T) {
	for pause, paused := 0, true; paused; pause++ {
		s := untidyStore(t)
		want, other := s.holds(), serve(t, s.ServeHTTP)
		check := func() {
			if got := s.holds(); !maps.Equal(got, want) {
				t.Errorf("paused at write %d, the holds are %v, want %v", pause, got, want)
			}
		}
		writes := 0
		paused = false
		d := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				check()
				writes++
				if writes == pause+1 {
					paused = true
					for i := range 7 {
						r := pastHold(i%2, 200+i, schema.Closed)
						s.put(t, r)
						want[closing(r)] = schema.Closed
					}
					if err := other.Tidy(t.Context()); err != nil || len(s.volumes) != tidiedVolumes {
						t.Errorf("after write %d, another tidier gives %v and leaves %d volumes", pause, err, len(s.volumes))
					}
				}
			}
			s.ServeHTTP(w, r)
		})
		must(t, d.Tidy(t.Context()))
		check()
		s.writes = 0
		must(t, d.Tidy(t.Context()))
		if s.writes != 0 || len(s.volumes) > 2*tidiedVolumes {
			t.Errorf("paused at write %d, it leaves %d volumes, and writes %d more times", pause, len(s.volumes), s.writes)
		}
	}
}

func TestAMarkerThatIsWrittenLateDoesNotReopenAnArchivedHold(t *testing.T) {
	s := untidyStore(t)
	d := serve(t, s.ServeHTTP)
	must(t, d.Tidy(t.Context()))
	late := pastHold(1, 1, schema.Active)
	late.NativeID = strings.Repeat("e", 64)
	renamed := drivers.Sandbox{Ref: drivers.Ref{Name: "renamed", NativeID: late.NativeID}}
	must(t, d.Mark(t.Context(), renamed, []schema.Record{late}))

	records, err := d.Markers(t.Context(), renamed)
	if holds := ledger.New(records).Binding(renamed); err != nil || len(holds) != 1 || holds[0].State != schema.Closed {
		t.Errorf("the holds are %+v, %v", holds, err)
	}
	veto, err := d.Veto(t.Context(), func(markers []Marker) (string, error) {
		return StartVeto(schema.Docker, renamed, Records(markers)), nil
	})
	if veto != "" || err != nil {
		t.Errorf("a guard says %q, %v", veto, err)
	}
}

func TestTidyingWorksOnAnEngineThatIsFull(t *testing.T) {
	s := untidyStore(t)
	s.capacity = len(s.volumes)
	if err := serve(t, s.ServeHTTP).Tidy(t.Context()); err != nil || len(s.volumes) != tidiedVolumes {
		t.Errorf("Tidy gives %v, and leaves %d volumes", err, len(s.volumes))
	}
}

func TestTidyingGoesOnPastWhatItMayNotRemove(t *testing.T) {
	s := untidyStore(t)
	s.inUse = markerName(pastHold(1, 7, schema.Active))
	s.volumes["by-hand"] = s.volumes[markerName(pastHold(1, 9, schema.Active))]
	s.volumes[archivePrefix+string(shelfOf("box-0"))+"-newer"] = map[string]string{MarkerLabel: `{"format":2}`}
	want := s.holds()
	err := serve(t, s.ServeHTTP).Tidy(t.Context())
	if !strings.Contains(fmt.Sprint(err), s.inUse) || len(s.volumes) != tidiedVolumes+3 || !maps.Equal(s.holds(), want) {
		t.Errorf("Tidy gives %v, and leaves %q", err, slices.Sorted(maps.Keys(s.volumes)))
	}
}

func TestAnArchiveInUseKeepsNoMarkerFromBeingTidied(t *testing.T) {
	s := untidyStore(t)
	for name := range s.volumes {
		if strings.HasPrefix(name, archivePrefix+string(shelfOf("box-0"))) {
			s.inUse = name
		}
	}
	want := s.holds()
	err := serve(t, s.ServeHTTP).Tidy(t.Context())
	if !strings.Contains(fmt.Sprint(err), s.inUse) || len(s.volumes) != tidiedVolumes+1 || !maps.Equal(s.holds(), want) {
		t.Errorf("Tidy gives %v, and leaves %q", err, slices.Sorted(maps.Keys(s.volumes)))
	}
}
