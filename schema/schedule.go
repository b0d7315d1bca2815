package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// Schedule derives a mode from the wall clock of one time zone. A time that daylight saving skips never
// occurs. A time that it repeats counts both times.
type Schedule struct {
	TimeZone *time.Location
	// Running is when the mode is Running. At all other times it is Suspended.
	Running []Window
	// SuspendOnly means that sandhold does not start the sandbox inside the windows. In the files it is
	// "resume: false".
	SuspendOnly bool
}

// Mode returns the mode that the schedule wants at a moment, or "" if it wants none.
func (s *Schedule) Mode(at time.Time) Mode {
	switch {
	case !s.runs(intoWeek(at.In(s.TimeZone))):
		return ModeSuspended
	case s.SuspendOnly:
		return ""
	}
	return ModeRunning
}

// Next returns the first moment, later than after, at which the mode changes. It returns
// the zero time if the mode never does.
func (s *Schedule) Next(after time.Time) time.Time {
	edges := s.edges()
	if len(edges) == 0 {
		return time.Time{}
	}
	mode, at := s.Mode(after), after.In(s.TimeZone)
	for s.Mode(at) == mode {
		clock, wait := intoWeek(at), week
		for _, edge := range edges {
			if edge != clock {
				wait = min(wait, (edge-clock+week)%week)
			}
		}
		// The wall clock keeps pace with time only until the zone's offset changes.
		if _, end := at.ZoneBounds(); end.After(at) {
			wait = min(wait, end.Sub(at))
		}
		at = at.Add(wait)
	}
	return at
}

// String returns the schedule in the form "Mon-Fri 08:00-19:00 (Europe/Berlin)".
func (s *Schedule) String() string {
	windows := make([]string, len(s.Running))
	for i, w := range s.Running {
		windows[i] = w.String()
	}
	text := fmt.Sprintf("%s (%s)", strings.Join(windows, "; "), s.TimeZone)
	if s.SuspendOnly {
		text += ", only suspends"
	}
	return text
}

func (s *Schedule) runs(clock time.Duration) bool {
	for _, w := range s.Running {
		for start := range w.starts {
			if (clock-start+week)%week < w.length() {
				return true
			}
		}
	}
	return false
}

// edges returns the times of the week at which the mode changes.
func (s *Schedule) edges() (edges []time.Duration) {
	for _, w := range s.Running {
		for start := range w.starts {
			edges = append(edges, start, (start+w.length())%week)
		}
	}
	return slices.DeleteFunc(edges, func(edge time.Duration) bool { return s.runs(edge) == s.runs(edge-1) })
}

// intoWeek returns how far t's wall clock is past the start of Sunday.
func intoWeek(t time.Time) time.Duration {
	h, m, s := t.Clock()
	return time.Duration(t.Weekday())*day + time.Duration(h*3600+m*60+s)*time.Second + time.Duration(t.Nanosecond())
}

// Window is a range of wall-clock time that recurs every week.
type Window struct {
	// Days tells, by [time.Weekday], on which days the window opens.
	Days [7]bool
	// From and Until are times of day. From is inside the window and Until is not. If Until is earlier than
	// From, the window ends on the next day.
	From, Until time.Duration
}

// starts yields the times of the week at which the window opens.
func (w Window) starts(yield func(time.Duration) bool) {
	for d, open := range w.Days {
		if open && !yield(time.Duration(d)*day+w.From) {
			return
		}
	}
}

func (w Window) length() time.Duration {
	if w.Until < w.From {
		return w.Until + day - w.From
	}
	return w.Until - w.From
}

var windowSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\pL[\pL\s,-]*?)?\s*(?:(\d\d?:\d\d)\s*-\s*(\d\d?:\d\d))?$`)
})

// ParseWindow reads days, a range of times, or both, as in "Mon-Wed,Fri 22:00-06:00".
// Without days it means every day, and without times the whole day.
func ParseWindow(s string) (Window, error) {
	parts := windowSyntax().FindStringSubmatch(strings.TrimSpace(s))
	if parts == nil || parts[0] == "" {
		return Window{}, fmt.Errorf(`%.80q is not a window: write days and 24-hour times, as in "Mon-Fri 08:00-19:00"`, s)
	}
	days, from, until := parts[1], parts[2], parts[3]
	if days == "" {
		days = "Mon-Sun"
	}
	if from == "" {
		from, until = "00:00", "24:00"
	}
	var w Window
	var err error
	if w.Days, err = parseDays(days); err != nil {
		return Window{}, err
	}
	if w.From, err = parseClock(from); err != nil {
		return Window{}, err
	}
	if w.Until, err = parseClock(until); err != nil {
		return Window{}, err
	}
	if w.From == day {
		return Window{}, fmt.Errorf("%.80q starts at 24:00: write 00:00 on the next day", s)
	}
	if w.From == w.Until {
		return Window{}, fmt.Errorf("%.80q ends when it starts: for a whole day, write 00:00-24:00", s)
	}
	return w, nil
}

func parseClock(s string) (time.Duration, error) {
	hours, minutes, _ := strings.Cut(s, ":")
	h, _ := strconv.Atoi(hours) // windowSyntax admits digits only
	m, _ := strconv.Atoi(minutes)
	clock := time.Duration(h*60+m) * time.Minute
	if m > 59 || clock > day {
		return 0, fmt.Errorf("%s is not a time from 00:00 to 24:00", s)
	}
	return clock, nil
}

func parseDays(list string) (days [7]bool, err error) {
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err := parseDay(from)
		if err != nil {
			return days, err
		}
		last, err := parseDay(to)
		if err != nil {
			return days, err
		}
		for d := first; d != last; d = (d + 1) % 7 {
			days[d] = true
		}
		days[last] = true
	}
	return days, nil
}

func parseDay(name string) (time.Weekday, error) {
	name = strings.TrimSpace(name)
	for d := range time.Weekday(7) {
		if strings.EqualFold(name, d.String()) || strings.EqualFold(name, d.String()[:3]) {
			return d, nil
		}
	}
	return 0, fmt.Errorf("%.80q is not a day: write Mon, Tue, Wed, Thu, Fri, Sat or Sun", name)
}

// String returns the window in the form that [ParseWindow] reads.
func (w Window) String() string {
	name := func(d int) string { return time.Weekday(d % 7).String()[:3] }
	var ranges []string
	for d := 1; d <= 7; d++ { // Monday to Sunday
		if !w.Days[d%7] {
			continue
		}
		days := name(d)
		first := d
		for d < 7 && w.Days[(d+1)%7] {
			d++
		}
		if d > first {
			days += "-" + name(d)
		}
		ranges = append(ranges, days)
	}
	clock := func(t time.Duration) string { return fmt.Sprintf("%02d:%02d", int(t.Hours()), int(t.Minutes())%60) }
	return strings.Join(ranges, ",") + " " + clock(w.From) + "-" + clock(w.Until)
}
