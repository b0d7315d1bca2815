// Package duration reads and writes Go's durations with one more unit: d, for 24 hours.
package duration

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Day is the unit d. It takes no notice of daylight saving.
const Day = 24 * time.Hour

// withDays splits a duration into its sign, its number of days and the rest.
var withDays = regexp.MustCompile(`^([+-]?)([0-9]+\.?[0-9]*|\.[0-9]+)d([0-9.].*)?$`)

// Parse is [time.ParseDuration], and also takes days as the first unit, as in 3d or 1d12h.
func Parse(text string) (time.Duration, error) {
	parsed, ok := parse(text)
	if !ok {
		return 0, fmt.Errorf("%.80q is not a duration: write a number and its unit, such as 20s, 1h30m or 7d", text)
	}
	return parsed, nil
}

func parse(text string) (_ time.Duration, ok bool) {
	parts := withDays.FindStringSubmatch(text)
	if parts == nil {
		parsed, err := time.ParseDuration(text)
		return parsed, err == nil
	}
	// Go adds up repeated units, and notices an overflow.
	sign, days, rest := parts[1], parts[2], parts[3]
	parsed, err := time.ParseDuration(sign + strings.Repeat(days+"h", 24) + rest)
	return parsed, err == nil
}

// Format returns the text that a person would write, such as 7d, 1d12h or 1m30s.
func Format(d time.Duration) string {
	if d <= 0 {
		return d.String()
	}
	var text string
	if d >= Day {
		text = fmt.Sprintf("%dd", d/Day)
	}
	rest := d % Day
	switch {
	case rest == 0:
		return text
	case rest%time.Hour == 0:
		return text + strings.TrimSuffix(rest.String(), "0m0s")
	case rest%time.Minute == 0:
		return text + strings.TrimSuffix(rest.String(), "0s")
	}
	return text + rest.String()
}
