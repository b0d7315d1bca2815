package drivers_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func encode(t rapid.TB, records ...schema.Record) string {
	t.Helper()
	text, err := drivers.EncodeMarker(records...)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func decode(text string) []schema.Record {
	return drivers.DecodeMarker(text, drivers.Ref{Name: "box"}, "the test")
}

// anyRecord draws from few names and IDs, so that copies of one hold are common.
func anyRecord() *rapid.Generator[schema.Record] {
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`"\<& `), unicode.L, unicode.S), 0, 20, -1)
	return rapid.Custom(func(t *rapid.T) schema.Record {
		return schema.Record{
			Name:     rapid.SampledFrom([]string{"box", "agents/box"}).Draw(t, "name"),
			NativeID: rapid.SampledFrom([]string{"", "first", "second"}).Draw(t, "native ID"),
			Hold: schema.Hold{
				ID:         rapid.SampledFrom([]string{"a", "A", "a.1"}).Draw(t, "ID"),
				State:      rapid.SampledFrom([]schema.HoldState{schema.Active, schema.Released, schema.Closed}).Draw(t, "state"),
				Reason:     text.Draw(t, "reason"),
				Actor:      text.Draw(t, "actor"),
				CreatedAt:  time.Unix(0, rapid.Int64().Draw(t, "created")).UTC(),
				ReleasedBy: text.Draw(t, "releaser"),
				Freeze:     rapid.Bool().Draw(t, "freeze"),
			},
		}
	})
}

// furthest returns the furthest state of each hold.
func furthest(records []schema.Record) map[[2]string]schema.HoldState {
	states := map[[2]string]schema.HoldState{}
	for _, r := range records {
		states[[2]string{r.Name, r.ID}] = max(states[[2]string{r.Name, r.ID}], r.State)
	}
	return states
}

// Markers outlive the version that wrote them, so the fixture must never be edited.
func TestEveryVersionReadsFormat1(t *testing.T) {
	text, err := os.ReadFile("testdata/marker-format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	want := []schema.Record{
		{Name: "agents/claim:research", Hold: schema.Hold{ID: "4711", State: schema.Closed}},
		{Name: "research-agent", NativeID: "9f2c41d07be3", Hold: schema.Hold{
			ID: "INC-4711", State: schema.Active, Reason: `traffic to <unknown> & "odd" hosts, über 443`, Actor: "ci",
			CreatedAt: time.Date(2027, 1, 2, 9, 14, 0, 0, time.UTC), Freeze: true,
		}},
		{Name: "research-agent", NativeID: "9f2c41d07be3", Hold: schema.Hold{
			ID: "h-7k2m9qx4", State: schema.Released, Reason: "awaiting review", Actor: "ci",
			CreatedAt:  time.Date(2027, 1, 1, 8, 0, 0, 5e8, time.UTC),
			ReleasedBy: "root", ReleasedAt: time.Date(2027, 1, 1, 17, 30, 0, 0, time.UTC),
		}},
	}
	if diff := cmp.Diff(want, decode(string(text))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	// An installed Kubernetes guard matches the spelling, so a new one needs a new format.
	if got := encode(t, want...) + "\n"; got != string(text) {
		t.Errorf("format 1 is now written as %s", got)
	}
}

func TestARecordSurvivesTheRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyRecord().Draw(t, "record")
		got := decode(encode(t, r))
		if r.State == schema.Closed {
			r.Hold = schema.Hold{ID: r.ID, State: schema.Closed}
		}
		if diff := cmp.Diff([]schema.Record{r}, got); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	})
}

func TestAMarkerOnlyGrows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var written, stored []schema.Record
		for _, batch := range rapid.SliceOf(rapid.SliceOfN(anyRecord(), 1, 4)).Draw(t, "batches") {
			written = append(written, batch...)
			text := encode(t, slices.Concat(batch, stored)...)
			stored = decode(text)
			if diff := cmp.Diff(furthest(written), furthest(stored)); diff != "" || len(stored) != len(furthest(written)) {
				t.Fatalf("%s has (-written +stored):\n%s", text, diff)
			}
			if again := encode(t, slices.Concat(batch, stored)...); again != text {
				t.Fatalf("writing the batch again turns\n%s into\n%s", text, again)
			}
			if shuffled := encode(t, rapid.Permutation(stored).Draw(t, "order")...); shuffled != text {
				t.Fatalf("another order turns\n%s into\n%s", text, shuffled)
			}
		}
	})
}

func TestAnUnreadableMarkerIsHeldAndNeverOverwritten(t *testing.T) {
	holding := func(record string) string { return `{"format":1,"holds":[` + record + `]}` }
	for _, c := range []struct{ text, want string }{
		{"", "unexpected end"},
		{"null", "no format"},
		{holding(""), "no holds"},
		{holding(`{"id":"a","state":"Closed"}`), "names no sandbox"},
		{holding(`{"name":"box","id":"a b","state":"Closed"}`), "hold ID"},
		{holding(`{"name":"box","id":"a","state":"Lifted"}`), "Lifted"},
		{holding(`{"name":"box","id":"a","state":"Released","reason":"\u001b[2J"}`), "control character"},
		{holding(`{"name":"box","id":"a","state":"Closed"}`) + strings.Repeat(" ", 256<<10), "exceeds 256 KiB"},
		{holding(strings.Repeat("[", 20_000)), "max depth"},
		{`{"holds":"of another shape","format":2}`, "needs a newer sandhold"},
	} {
		got := drivers.DecodeMarker(c.text, drivers.Ref{Name: "box", NativeID: "id"}, "volume v")
		if len(got) != 1 || got[0].Name != "box" || got[0].NativeID != "id" || got[0].State != schema.Active ||
			!strings.Contains(got[0].Fault, "volume v") || !strings.Contains(got[0].Fault, c.want) {
			t.Errorf("%.80q gives %+v, want a fault with %q", c.text, got, c.want)
		}
		if _, err := drivers.EncodeMarker(got...); !errors.Is(err, drivers.ErrNoEffect) {
			t.Errorf("writing over %.80q gives %v", c.text, err)
		}
	}
}

func TestWhatCouldNotBeReadIsNotWritten(t *testing.T) {
	var many []schema.Record
	for i := range 600 {
		many = append(many, schema.Record{Name: "box", Hold: schema.Hold{ID: fmt.Sprint(i), Reason: strings.Repeat("r", 512)}})
	}
	for name, records := range map[string][]schema.Record{
		"no records":      nil,
		"too many":        many,
		"no name":         {{Hold: schema.Hold{ID: "a"}}},
		"no ID":           {{Name: "box"}},
		"a name of bytes": {{Name: "b\xf6x", Hold: schema.Hold{ID: "a"}}},
	} {
		if text, err := drivers.EncodeMarker(records...); !errors.Is(err, drivers.ErrNoEffect) {
			t.Errorf("%s gives %.80q, %v", name, text, err)
		}
	}
}

// FuzzMarker checks that any text counts as held, or else keeps its holds when written again.
func FuzzMarker(f *testing.F) {
	f.Add(`{"format":1,"holds":[{"name":"box","nativeId":"9f","id":"a","state":"Active","reason":"<é>","freeze":true}]}`)
	f.Add(`{"format":1,"holds":[{"name":"b","id":"a","state":"Closed"},{"name":"b","id":"a","createdAt":"2027-01-02T09:14:00+23:00"}]}`)
	f.Add(`{"format":1,"holds":[{"name":"b","id":"a","state":"Released","releasedAt":"2027-01-02T09:14:00+24:00"}]}`)
	f.Add(`{"format":2,"holds":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		records := decode(text)
		if len(records) == 0 {
			t.Fatal("a marker reads as no marker")
		}
		if r := records[0]; r.Fault != "" {
			if len(records) != 1 || r.Name != "box" || r.State != schema.Active {
				t.Fatalf("a fault reads as %+v", records)
			}
			return
		}
		if len(text) > 32<<10 {
			return // Escaping could take it past the limit.
		}
		written := encode(t, records...)
		if diff := cmp.Diff(furthest(records), furthest(decode(written))); diff != "" {
			t.Fatalf("%s has (-read +written):\n%s", written, diff)
		}
	})
}
