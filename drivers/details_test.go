package drivers_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func closedAt(hour int) schema.Record {
	at := func(hour int) time.Time { return time.Date(2027, 1, 2, hour, 0, 0, 0, time.UTC) }
	return schema.Record{Name: "box", Hold: schema.Hold{
		ID: "INC-1", State: schema.Closed, PhaseBefore: schema.Running,
		Actor: "ana", CreatedAt: at(9), Reason: "leaking",
		ReleasedBy: "ben", ReleasedAt: at(10), ReleaseReason: "false alarm",
		ClosedBy: "cy", ClosedAt: at(hour),
	}}
}

func storedDetails(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("testdata/details-format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

func TestDetailsOfFormat1GiveBackWhatAClosedHoldLoses(t *testing.T) {
	want, text := closedAt(11), storedDetails(t)
	if got := drivers.EncodeDetails(drivers.DetailsLimit{}, want); got != text {
		t.Errorf("the details are %s", got)
	}
	if got := drivers.AddDetails(decode(encode(t, want)), text); len(got) != 1 || got[0] != want {
		t.Errorf("read back %+v, want %+v", got, want)
	}
}

func TestDetailsThatSayClosedLeaveAHoldActive(t *testing.T) {
	want := schema.Record{Name: "box", Hold: schema.Hold{ID: "INC-1", Reason: "mining"}}
	forged := strings.Replace(storedDetails(t), `"state"`, `"freeze":true,"state"`, 1)
	got := drivers.AddDetails([]schema.Record{want}, forged)
	if want.PhaseBefore = schema.Running; got[0] != want {
		t.Errorf("the hold became %+v", got[0])
	}
}

func TestDetailsThatAMarkerWouldNotAcceptArePassedOver(t *testing.T) {
	text := storedDetails(t)
	for name, damaged := range map[string]string{
		"cut short":          text[:len(text)-1],
		"newer":              strings.Replace(text, `"format":1`, `"format":2`, 1),
		"a control code":     strings.Replace(text, "cy", `\u001b[2J`, 1),
		"a long reason":      strings.Replace(text, "false alarm", strings.Repeat("x", schema.MaxReasonBytes+1), 1),
		"an unknown phase":   strings.Replace(text, "Running", "Flying", 1),
		"an impossible zone": strings.Replace(text, "11:00:00Z", "11:00:00+24:00", 1),
		"another sandbox's":  strings.Replace(text, "box", "other", 1),
		"too large":          text + strings.Repeat(" ", 256<<10),
	} {
		bare := decode(encode(t, closedAt(11)))
		if got := drivers.AddDetails(slices.Clone(bare), damaged); !slices.Equal(got, bare) {
			t.Errorf("%s: the hold became %+v", name, got)
		}
	}
}

func TestOpenHoldsGetRoomFirstAndThenThoseClosedLast(t *testing.T) {
	records := []schema.Record{{Name: "box", Hold: schema.Hold{ID: "open", PhaseBefore: schema.Paused}}}
	for hour := 11; hour < 20; hour++ {
		r := closedAt(hour)
		r.ID = fmt.Sprint("at-", hour)
		records = append(records, r)
	}
	for limit, want := range map[drivers.DetailsLimit]string{
		{Total: 800}: "open at-19 at-18", {Closed: 700}: "open at-19 at-18", {Closed: 1}: "open", {Total: 1}: "",
	} {
		text := drivers.EncodeDetails(limit, records...)
		var kept []string
		for _, r := range drivers.DecodeDetails(text) {
			kept = append(kept, r.ID)
		}
		if got := strings.Join(kept, " "); got != want || limit.Total > 0 && len(text) > limit.Total {
			t.Errorf("under %+v, %d bytes keep %q, want %q", limit, len(text), got, want)
		}
	}
}
