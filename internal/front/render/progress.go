package render

import (
	"io"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Progress shows transitions while they take place: as spinners that vanish on a
// terminal, and elsewhere as a line for each beginning and each end.
type Progress struct {
	out  io.Writer
	live bool

	mu       sync.Mutex
	bars     *mpb.Progress
	underway map[string]underway
}

type underway struct {
	since time.Time
	bar   *mpb.Bar
}

// NewProgress returns a Progress that writes nothing until something begins.
func NewProgress(out io.Writer, live bool) *Progress {
	return &Progress{out: out, live: live, underway: map[string]underway{}}
}

// Change takes the calls of [reconcile.Config.Progress].
func (p *Progress) Change(c reconcile.Change) {
	if c.From == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	a := actionOf(c)
	id := c.Name + ": " + a.doing
	began, known := p.underway[id]
	switch {
	case c.Outcome == "" && !known:
		p.underway[id] = underway{time.Now(), p.begin(id)}
	case c.Outcome != "" && known:
		delete(p.underway, id)
		if p.live {
			began.bar.Abort(true)
			return
		}
		ending := a.done
		if c.Outcome != schema.Done {
			ending = string(c.Action) + " " + setback(c.Outcome)
		}
		Printer{Out: p.out}.Linef("%s: %s after %s", c.Name, ending, time.Since(began.since).Round(time.Second/10))
	}
}

func (p *Progress) begin(label string) *mpb.Bar {
	if !p.live {
		Printer{Out: p.out}.Linef("%s", label)
		return nil
	}
	if p.bars == nil {
		p.bars = mpb.New(mpb.WithOutput(p.out))
	}
	return p.bars.AddSpinner(0, mpb.BarWidth(3), mpb.AppendDecorators(decor.Name(text.Escape(label)+" "), decor.Elapsed(decor.ET_STYLE_GO)))
}

// Stop clears the spinners, so that the result can be printed.
func (p *Progress) Stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bars == nil {
		return
	}
	for _, u := range p.underway {
		u.bar.Abort(true)
	}
	clear(p.underway)
	p.bars.Wait()
	p.bars = nil
}
