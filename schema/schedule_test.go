package schema_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/sandhold/sandhold/schema"
)

func schedule(t testing.TB, zone string, windows ...string) *schema.Schedule {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	s := &schema.Schedule{TimeZone: location}
	for _, text := range windows {
		w, err := schema.ParseWindow(text)
		if err != nil {
			t.Fatal(err)
		}
		s.Running = append(s.Running, w)
	}
	return s
}

func TestWindowsHaveOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Mon-Fri 08:00-19:00":          "Mon-Fri 08:00-19:00",
		" monday - FRIDAY 8:00 - 9:30": "Mon-Fri 08:00-09:30",
		"Fri-Mon 22:00-06:00":          "Mon,Fri-Sun 22:00-06:00",
		"Wed, Mon,Tue 00:00-24:00":     "Mon-Wed 00:00-24:00",
		"Sat,Sun":                      "Sat-Sun 00:00-24:00",
		"18:00-00:00":                  "Mon-Sun 18:00-00:00",
	} {
		if got := schedule(t, "UTC", text).String(); got != want+" (UTC)" {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestFaultyWindowsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "is not a window",
		"0 8 * * 1-5":                 "is not a window",
		"Mon 8-19":                    "is not a window",
		"Mon 08:00-12:00,13:00-17:00": "is not a window",
		"Mon Tue 08:00-09:00":         "is not a day",
		"Mon-Wed-Fri":                 "is not a day",
		"Mon,":                        "is not a day",
		"Mon 08:60-09:00":             "is not a time",
		"Mon 08:00-24:01":             "is not a time",
		"Mon 24:00-06:00":             "starts at 24:00",
		"Mon 08:00-08:00":             "ends when it starts",
	} {
		if _, err := schema.ParseWindow(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestModeFollowsTheWallClock(t *testing.T) {
	for _, c := range []struct {
		name, windows, at string
		mode              schema.Mode
		next              string
	}{
		{"the start is inside", "Mon-Fri 08:00-19:00", "2027-01-08T08:00:00+01:00", schema.ModeRunning, "2027-01-08T19:00:00+01:00"},
		{"the end is outside", "Mon-Fri 08:00-19:00", "2027-01-08T19:00:00+01:00", schema.ModeSuspended, "2027-01-11T08:00:00+01:00"},
		{"a night belongs to the day it starts", "Sat 22:00-06:00", "2027-01-10T05:59:59+01:00", schema.ModeRunning, "2027-01-10T06:00:00+01:00"},
		{"windows that touch are one", "Mon 20:00-24:00;Tue 00:00-03:00", "2027-01-11T21:00:00+01:00", schema.ModeRunning, "2027-01-12T03:00:00+01:00"},
		{"a skipped start opens at the jump", "Sun 02:30-05:00", "2027-03-28T01:00:00+01:00", schema.ModeSuspended, "2027-03-28T03:00:00+02:00"},
		{"a skipped window never opens", "Sun 02:10-02:50", "2027-03-28T01:00:00+01:00", schema.ModeSuspended, "2027-04-04T02:10:00+02:00"},
		{"a repeated window opens twice", "Sun 02:10-02:50", "2027-10-31T02:55:00+02:00", schema.ModeSuspended, "2027-10-31T02:10:00+01:00"},
		{"a distant leap year ends", "Wed", "2040-12-31T12:00:00+01:00", schema.ModeSuspended, "2041-01-02T00:00:00+01:00"},
		{"the whole week never changes", "Mon-Sun", "2027-01-08T08:00:00+01:00", schema.ModeRunning, "0001-01-01T00:00:00Z"},
	} {
		s := schedule(t, "Europe/Berlin", strings.Split(c.windows, ";")...)
		at, err := time.Parse(time.RFC3339, c.at)
		if err != nil {
			t.Fatal(err)
		}
		if mode, next := s.Mode(at.UTC()), s.Next(at.UTC()).Format(time.RFC3339); mode != c.mode || next != c.next {
			t.Errorf("%s: %s until %s, want %s until %s", c.name, mode, next, c.mode, c.next)
		}
	}
}

// runsByCalendar is the rule as a person would apply it, with no arithmetic on weeks.
func runsByCalendar(s *schema.Schedule, at time.Time) bool {
	at = at.In(s.TimeZone)
	today, yesterday := at.Weekday(), (at.Weekday()+6)%7
	clock := time.Duration(at.Hour())*time.Hour + time.Duration(at.Minute())*time.Minute
	for _, w := range s.Running {
		overnight := w.Until < w.From
		if w.Days[today] && clock >= w.From && (overnight || clock < w.Until) || overnight && w.Days[yesterday] && clock < w.Until {
			return true
		}
	}
	return false
}

// The zones shift by an hour at night, by half an hour, and at midnight.
func TestNextFindsEveryChangeAcrossDaylightSaving(t *testing.T) {
	const step = 15 * time.Minute
	for _, zone := range []string{"Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"} {
		for seed := range uint64(300) {
			random := rand.New(rand.NewPCG(seed, 0))
			nearNight := func() time.Duration { return time.Duration((90+random.IntN(22))%96) * step }
			s := schedule(t, zone)
			for range 1 + random.IntN(3) {
				w := schema.Window{From: nearNight(), Until: nearNight() + step}
				for d := range w.Days {
					w.Days[d] = random.IntN(2) == 0
				}
				if w.From != w.Until {
					s.Running = append(s.Running, w)
				}
			}
			_, shift := time.Date(2026+random.IntN(20), time.Month(2+5*random.IntN(2)), 1, 0, 0, 0, 0, s.TimeZone).ZoneBounds()
			start := shift.Add(-48 * time.Hour)
			next := s.Next(start.Add(time.Duration(random.Int64N(int64(step)))))
			for at := start.Add(step); at.Before(shift.Add(9 * 24 * time.Hour)); at = at.Add(step) {
				runs := runsByCalendar(s, at)
				changes := runs != runsByCalendar(s, at.Add(-step))
				if runs != (s.Mode(at) == schema.ModeRunning) || changes != next.Equal(at) || !next.IsZero() && next.Before(at) {
					t.Fatalf("seed %d, %s at %s: %s until %s, want running %t, changing %t", seed, s, at, s.Mode(at), next, runs, changes)
				}
				if changes {
					next = s.Next(at)
				}
			}
		}
	}
}

func FuzzSchedule(f *testing.F) {
	f.Add("Mon-Fri 08:00-19:00", uint32(1806195600))
	f.Add("sat,Sunday 22:00-2:30", uint32(0))
	s := schedule(f, "Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		w, err := schema.ParseWindow(text)
		if err != nil {
			return
		}
		if again, err := schema.ParseWindow(w.String()); err != nil || again != w {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, w, again, err)
		}
		s.Running = []schema.Window{w}
		at := time.Unix(int64(seconds), 0)
		if next := s.Next(at); !next.IsZero() && (!next.After(at) || s.Mode(next) == s.Mode(at) || s.Mode(next.Add(-1)) != s.Mode(at)) {
			t.Fatalf("%s does not change at %s, after %s", s, next, at)
		}
	})
}
