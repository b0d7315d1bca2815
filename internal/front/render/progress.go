package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	// progressPatience is how long Stop waits for an output that takes nothing in.
	progressPatience = time.Second
	// reminder is the time between two lines of progress, where there is no terminal.
	reminder = 5 * time.Second
	// redraw is the same for a terminal.
	redraw = 200 * time.Millisecond
	// overwrite replaces the terminal's current line. Wrapping is off meanwhile, so a long line leaves nothing behind.
	overwrite = "\r\x1b[K\x1b[?7l%s\x1b[?7h"
)

// Progress says which transitions are under way. On a terminal that is one line, which is
// kept up to date and then vanishes. Elsewhere it is a line every few seconds, so a quick command
// prints none. An output that nobody reads delays no transition.
type Progress struct {
	out  io.Writer
	live bool

	mu       sync.Mutex
	underway map[transit]time.Time
	// stop and stopped are nil while nothing is shown.
	stop, stopped chan struct{}
}

type transit struct{ doing, name string }

// NewProgress returns a Progress that writes nothing until something begins.
func NewProgress(out io.Writer, live bool) *Progress {
	return &Progress{out: out, live: live, underway: map[transit]time.Time{}}
}

// Change takes the calls of [reconcile.Config.Progress]. It returns at once.
func (p *Progress) Change(c reconcile.Change) {
	if c.From == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.Outcome != "" {
		// A freeze can end as a suspend, so the verb of the end may not be that of the beginning.
		for _, a := range actions {
			delete(p.underway, transit{a.doing, c.Name})
		}
		return
	}
	p.underway[transit{actionOf(c).doing, c.Name}] = time.Now()
	if p.stop == nil {
		p.stop, p.stopped = make(chan struct{}), make(chan struct{})
		go p.show(p.stop, p.stopped)
	}
}

func (p *Progress) show(stop <-chan struct{}, stopped chan<- struct{}) {
	defer close(stopped)
	interval, tell := reminder, func(line string) {
		if line != "" {
			fmt.Fprintln(p.out, "still", line)
		}
	}
	if p.live {
		interval, tell = redraw, func(line string) { fmt.Fprintf(p.out, overwrite, line) }
		defer tell("")
	}
	for {
		select {
		case <-stop:
			return
		case <-time.After(interval):
			tell(text.Escape(p.line()))
		}
	}
}

// line reads like "suspending a, b and 15 more (3s)", with the time that the slowest has taken.
func (p *Progress) line() string {
	p.mu.Lock()
	underway := maps.Clone(p.underway)
	p.mu.Unlock()
	all := slices.SortedFunc(maps.Keys(underway), func(a, b transit) int {
		return cmp.Or(cmp.Compare(a.doing, b.doing), cmp.Compare(a.name, b.name))
	})
	var parts []string
	for _, group := range alike(all, func(t transit) string { return t.doing }) {
		var names []string
		var longest time.Duration
		for _, t := range group {
			names, longest = append(names, t.name), max(longest, time.Since(underway[t]))
		}
		parts = append(parts, fmt.Sprintf("%s %s (%s)", group[0].doing, words.Some(names, 2), longest.Round(time.Second)))
	}
	return join("; ", parts...)
}

// Stop clears the line, so that the result can be printed. It gives up on an output
// that takes nothing in.
func (p *Progress) Stop() {
	p.mu.Lock()
	stop, stopped := p.stop, p.stopped
	p.stop, p.stopped = nil, nil
	clear(p.underway)
	p.mu.Unlock()
	if stop == nil {
		return
	}
	close(stop)
	select {
	case <-stopped:
	case <-time.After(progressPatience):
	}
}
