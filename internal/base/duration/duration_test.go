package duration

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestDaysAreAUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d12h30m": 36*time.Hour + 30*time.Minute, "-1d1h": -25 * time.Hour,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "7", "d", "1d5", "1d-1h", "1h1d", "1w", "1 d", "200000d"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestWhatIsFormattedParsesAsTheSame(t *testing.T) {
	for _, text := range []string{"0s", "7d", "1d12h", "10m", "1h30m", "1m30s"} {
		if parsed, _ := Parse(text); Format(parsed) != text {
			t.Errorf("%s is written %s", text, Format(parsed))
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{1, time.Second, time.Minute, time.Hour}).Draw(t, "unit")
		want := time.Duration(rapid.Int64().Draw(t, "nanoseconds")).Truncate(unit)
		if got, err := Parse(Format(want)); got != want || err != nil {
			t.Fatalf("%s is written %s, which gives %s, %v", want, Format(want), got, err)
		}
	})
}
