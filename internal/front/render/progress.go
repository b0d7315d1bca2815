package render

import (
	"io"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sandhold/sandhold/internal/base/relay"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// progressPatience is how long Stop waits for one write.
const progressPatience = time.Second

// Progress shows transitions while they take place: as spinners that vanish on a
// terminal, and elsewhere as a line for each beginning and each end. An output that
// nobody reads delays no transition.
type Progress struct {
	out   io.Writer
	live  bool
	tasks *relay.Queue[func()]

	// Only the tasks use these.
	bars     *mpb.Progress
	underway map[string]underway
}

type underway struct {
	since time.Time
	bar   *mpb.Bar
}

// NewProgress returns a Progress that writes nothing until something begins.
func NewProgress(out io.Writer, live bool) *Progress {
	p := &Progress{out: out, live: live, underway: map[string]underway{}}
	p.tasks = relay.New(func(task func()) { task() }, func(count int) {
		Printer{Out: out}.Linef("%s dropped because the output was not being read", Count(count, "line of progress was", "lines of progress were"))
	})
	return p
}

// Change takes the calls of [reconcile.Config.Progress]. It returns at once.
func (p *Progress) Change(c reconcile.Change) {
	if c.From == nil {
		return
	}
	at := time.Now()
	p.tasks.Send(func() { p.show(c, at) })
}

func (p *Progress) show(c reconcile.Change, at time.Time) {
	a := actionOf(c)
	id := c.Name + ": " + a.doing
	began, known := p.underway[id]
	switch {
	case c.Outcome == "" && !known:
		p.underway[id] = underway{at, p.begin(id)}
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
		Printer{Out: p.out}.Linef("%s: %s after %s", c.Name, ending, at.Sub(began.since).Round(time.Second/10))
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

// Stop clears the spinners, so that the result can be printed. It gives up on an output
// that takes nothing in.
func (p *Progress) Stop() {
	p.tasks.Send(p.clear)
	p.tasks.Flush(progressPatience)
}

func (p *Progress) clear() {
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
