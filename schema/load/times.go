package load

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a schedule must work on a machine that has no zone files

	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/schema"
)

const (
	maxGracePeriod = 24 * time.Hour
	maxLifetime    = 36500 * duration.Day
	maxWindows     = 64
	almostMidnight = 23*time.Hour + 59*time.Minute
)

func gracePeriod(n *node) (*time.Duration, error) {
	s, err := anyText(n)
	if err != nil {
		return nil, err
	}
	period, err := duration.Parse(s)
	switch {
	case err != nil:
		return nil, err
	case period < 0 || period > maxGracePeriod:
		return nil, fmt.Errorf("%s is not from 0s to 24h", s)
	}
	return &period, nil
}

func lifetime(n *node) (time.Duration, error) { return limit(n, time.Second, maxLifetime) }

// idleAfter has the limits of a lease, because it is also the default length of one.
func idleAfter(n *node) (time.Duration, error) { return limit(n, schema.MinLease, schema.MaxLease) }

// limit reads a duration from least to most. It refuses zero, which could mean either "never" or "at once".
func limit(n *node, least, most time.Duration) (time.Duration, error) {
	s, err := anyText(n)
	if err != nil {
		return 0, err
	}
	span, err := duration.Parse(s)
	if err == nil && (span < least || span > most) {
		err = fmt.Errorf("%s is not from %s to %s: for no limit, remove it", s, duration.Format(least), duration.Format(most))
	}
	return span, err
}

var (
	absoluteTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d)(:\d\d)?(?:\.\d+)?)? ?([Zz]|UTC|[+-]\d\d:?\d\d)?$`)
	relativeTime = regexp.MustCompile(`^(?:in |now ?\+ ?|\+)?([\d.dhms]+)$`)
)

// shutdownTime accepts an absolute time. It drops fractions of a second, as Kubernetes does.
func (d *decoder) shutdownTime(n *node) (time.Time, error) {
	s, err := anyText(n)
	if err != nil {
		return time.Time{}, err
	}
	if span, ok := parseRelative(s); ok {
		return time.Time{}, fmt.Errorf("%q is relative, so every run would move it: write %s", s, d.now.Add(span).UTC().Format(time.RFC3339))
	}
	parts := absoluteTime.FindStringSubmatch(s)
	if parts == nil {
		return time.Time{}, fmt.Errorf("%.80q is not a time: write it like 2027-01-31T18:00:00Z", s)
	}
	date, clock, seconds, zone := parts[1], parts[2], parts[3], parts[4]
	if seconds == "" {
		seconds = ":00"
	}
	switch {
	case clock == "":
		return time.Time{}, fmt.Errorf("%q has no time of day: write it like %sT18:00:00Z", s, date)
	case zone == "":
		return time.Time{}, fmt.Errorf("%q has no time zone: write %sT%s%sZ for UTC, or end it with an offset such as +01:00", s, date, clock, seconds)
	case zone == "z" || zone == "UTC":
		zone = "Z"
	}
	t, err := time.Parse("2006-01-02 15:04:05Z0700", date+" "+clock+seconds+strings.Replace(zone, ":", "", 1))
	if t = t.UTC(); err != nil || t.Year() < 1970 || t.Year() > 9999 {
		return time.Time{}, fmt.Errorf("%.80q is not a date and time from the years 1970 to 9999", s)
	}
	return t, nil
}

func parseRelative(s string) (time.Duration, bool) {
	parts := relativeTime.FindStringSubmatch(s)
	if parts == nil {
		return 0, false
	}
	span, err := duration.Parse(parts[1])
	return span, err == nil
}

func (d *decoder) schedule(of field) (*schema.Schedule, error) {
	var zone setting[*time.Location]
	var running setting[[]schema.Window]
	var resume setting[bool]
	fields, ok := d.record(of, scheduleFields)
	for _, f := range fields {
		switch f.Key {
		case "timeZone":
			set(d, &zone, f, d.timeZone)
		case "running":
			set(d, &running, f, d.windows)
		case "resume":
			set(d, &resume, f, truth)
		}
	}
	switch {
	case !ok || zone.bad || running.bad || resume.bad:
		return nil, errReported
	case !zone.given:
		return nil, errors.New("has no timeZone: add one, such as Europe/Berlin or UTC")
	case !running.given:
		return nil, errors.New(`does not say when to run: add running: ["Mon-Fri 08:00-19:00"]`)
	}
	return &schema.Schedule{TimeZone: zone.value, Running: running.value, SuspendOnly: resume.given && !resume.value}, nil
}

func (d *decoder) timeZone(n *node) (*time.Location, error) {
	s, err := word(n)
	if err != nil {
		return nil, err
	}
	if zone, ok := d.zones[s]; ok {
		return zone, nil
	}
	if strings.EqualFold(s, "Local") || strings.EqualFold(s, "localtime") {
		return nil, fmt.Errorf("%q differs from machine to machine: name a zone, such as Europe/Berlin or UTC", s)
	}
	zone, err := time.LoadLocation(s)
	if err != nil {
		return nil, fmt.Errorf("%.80q is not a time zone: use an IANA name, such as Europe/Berlin or UTC", s)
	}
	d.zones[s] = zone
	return zone, nil
}

func (d *decoder) windows(n *node) ([]schema.Window, error) {
	if len(n.Items) > maxWindows {
		return nil, fmt.Errorf("has %d windows; the limit is %d", len(n.Items), maxWindows)
	}
	return listOf(n, `["Mon-Fri 08:00-19:00"]`, func(item *node) (schema.Window, error) {
		s, err := anyText(item)
		if err != nil {
			return schema.Window{}, err
		}
		window, err := schema.ParseWindow(s)
		// Unquoted, [Mon,Wed 08:00-19:00] is two windows, and the first would last all day.
		if err == nil && len(n.Items) > 1 && !strings.Contains(s, ":") {
			err = fmt.Errorf("%.80q has no times: quote a window that contains a comma, or add 00:00-24:00", s)
		}
		if err == nil && window.Until == almostMidnight {
			d.warnf(item.At, "the window %.80q ends as 23:59 begins, so the sandbox is stopped for the last minute of the day: "+
				"write 24:00 to run until midnight", s)
		}
		return window, err
	})
}
