package evidence

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/report"
)

const (
	// patience is the longest that a stop waits for its capture.
	patience = time.Second
	// lastLines is how long a capture goes on once the stop is over.
	lastLines = 500 * time.Millisecond
	// After lastLines, the capture's readers get windDown to return, and writing its index gets diskPatience.
	windDown     = 200 * time.Millisecond
	diskPatience = 2 * time.Second
	// longest is how long a capture may last beyond the grace period. Normally the end of the stop
	// ends the capture long before that.
	longest = 10 * time.Minute
)

var (
	errOutlasted = errors.New("it was still being read when the stop was over")
	errSlowDisk  = errors.New("the disk did not answer in time")
)

// Capture saves one sandbox's evidence while the sandbox is being stopped. A nil Capture saves nothing.
type Capture struct {
	locker  *Locker
	witness drivers.Witness
	sandbox drivers.Sandbox
	folder  string
	// began is the report as it stood at the start. At waitUntil the stop goes ahead, whether or
	// not the capture is ready.
	began     report.Evidence
	waitUntil time.Time
	cancel    context.CancelCauseFunc
	// claim creates the capture's folder the first time that it is called.
	claim func() error

	// secured is closed once every exhibit is open, so that the stop can no longer destroy it. done
	// is closed once result and failure are set.
	secured, done chan struct{}
	result        report.Evidence
	failure       error

	mu    sync.Mutex
	index index
	// unwritten is the first failure to write an exhibit.
	unwritten error
}

// Begin starts the capture that a step calls for, if any. It does no I/O itself.
func (l *Locker) Begin(ctx context.Context, s Stop) *Capture {
	witness, evidence := l.atStake(s)
	if witness == nil {
		return nil
	}
	hold := newestHold(s.Facts)
	c := &Capture{
		locker: l, witness: witness, sandbox: s.Facts.Seen, folder: l.folder(hold), began: evidence, result: evidence,
		secured: make(chan struct{}), done: make(chan struct{}),
		index: index{Format: 1, key: hold, NativeID: s.Facts.Seen.NativeID, Time: s.Request.Now, Lost: evidence.Lost},
	}
	if s.Step.Grace > 0 && !s.Request.NoEvidence {
		c.waitUntil = time.Now().Add(patience)
	}
	c.claim = sync.OnceValue(c.makeFolder)
	c.index.Items = []item{{About: witness.Stakes().Saves, Missing: errOutlasted.Error()}}
	ctx, c.cancel = context.WithCancelCause(ctx)
	go func() {
		defer close(c.done)
		defer c.cancel(nil)
		ctx, cancel := context.WithTimeout(ctx, max(s.Step.Grace, c.sandbox.Grace)+longest)
		defer cancel()
		switch {
		case keeps(c.folder, &c.result):
		case s.Request.NoEvidence:
			c.decline()
		default:
			c.run(ctx)
		}
	}()
	return c
}

// Await returns when the stop may go ahead. However often it is called, it waits at most 1 s
// from the start of the capture, and not at all for a stop that has no grace period.
func (c *Capture) Await() {
	if c == nil {
		return
	}
	select {
	case <-c.secured:
	case <-c.done:
	case <-time.After(time.Until(c.waitUntil)):
	}
}

// End is called when the stop is over, and reports what was saved. If the disk failed, End also
// returns a warning, because the index on that disk may not record the failure.
func (c *Capture) End() *report.Report {
	if c == nil {
		return &report.Report{}
	}
	if !c.endsWithin(lastLines) {
		c.cancel(errOutlasted)
	}
	evidence, failure := c.began, errSlowDisk
	evidence.Missed = []string{c.witness.Stakes().Saves + ": " + failure.Error()}
	if c.endsWithin(windDown + diskPatience) {
		evidence, failure = c.result, c.failure
	}
	ended := &report.Report{Evidence: []report.Evidence{evidence}}
	if failure != nil {
		warning := report.Problemf(report.CodeNotice, "its evidence could not all be saved: %v", failure)
		warning.Name, warning.Address = evidence.Name, evidence.Address
		ended.Problems = []report.Problem{*warning}
	}
	return ended
}

func (c *Capture) endsWithin(limit time.Duration) bool {
	select {
	case <-c.done:
		return true
	case <-time.After(limit):
		return false
	}
}

// decline writes only an index, which says that the hold wants no evidence. A watcher that enforces
// the same hold then saves nothing either.
func (c *Capture) decline() {
	c.index.Declined = true
	c.index.Items[0].Missing = "the hold was placed with --no-evidence"
	if c.claim() == nil && c.index.write(c.folder) == nil {
		c.locker.count(c.folder)
	}
}

func (c *Capture) run(ctx context.Context) {
	collected := make(chan struct{})
	go func() {
		defer close(collected)
		c.collect(ctx)
	}()
	select {
	case <-collected:
	case <-ctx.Done():
		select {
		case <-collected:
		case <-time.After(windDown): // Some reads, such as those of /proc, can hang even after ctx has ended.
		}
	}
	c.conclude()
}

// collect reads all exhibits at the same time, so that one that hangs delays no other.
func (c *Capture) collect(ctx context.Context) {
	slots := c.locker.slotsOf(c.index.Endpoint)
	var exhibits []drivers.Exhibit
	err := slots.reads.Acquire(ctx, 1)
	if err == nil {
		exhibits, err = c.witness.Perishable(ctx, c.sandbox)
		slots.reads.Release(1)
	}
	if err != nil {
		c.update(0, func(it *item) { it.Missing = why(cause(ctx, err)) })
		return
	}
	exhibits, items := itemsOf(exhibits)
	for i := range exhibits {
		items[i].Missing = errOutlasted.Error()
	}
	c.mu.Lock()
	c.index.Items = slices.Clone(items)
	c.mu.Unlock()

	var opening, saving sync.WaitGroup
	opening.Add(len(exhibits))
	for i, e := range exhibits {
		saving.Go(func() {
			opened := sync.OnceFunc(opening.Done)
			defer opened()
			if err := c.save(ctx, slots, e, i, items[i].File, opened); err != nil {
				c.update(i, func(it *item) { it.Missing = why(cause(ctx, err)) })
			}
		})
	}
	opening.Wait()
	close(c.secured)
	saving.Wait()
}

// save reads the exhibit of item i into its file. It fails if it has saved nothing.
func (c *Capture) save(ctx context.Context, slots slots, e drivers.Exhibit, i int, file string, opened func()) error {
	open, unfollowed := e.Open, ""
	if e.Follow != nil && slots.follows.TryAcquire(1) {
		defer slots.follows.Release(1)
		open = e.Follow
	} else {
		if err := slots.reads.Acquire(ctx, 1); err != nil {
			return err
		}
		defer slots.reads.Release(1)
		if e.Follow != nil {
			unfollowed = "it was not followed through the stop, since too many other logs were"
		}
	}
	content, err := open(ctx)
	opened()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := c.claim(); err != nil {
		return err
	}
	path := filepath.Join(c.folder, file)
	c.update(i, func(it *item) { it.Missing, it.CutShort = "", errOutlasted.Error() })
	cutShort, unwritten := pour(ctx, e, content, spool{path, c.locker.writes})
	info, err := os.Stat(path)
	c.update(i, func(it *item) {
		c.unwritten = cmp.Or(c.unwritten, unwritten)
		it.CutShort = cmp.Or(cutShort, unfollowed)
		if cutShort != "" && (err != nil || info.Size() == 0) {
			it.Missing, it.CutShort = cutShort, ""
		}
	})
	return nil
}

func (c *Capture) update(i int, change func(*item)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.index.Items[i])
}

func (c *Capture) snapshot() (index, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.index
	now.Items = slices.Clone(now.Items)
	return now, c.unwritten
}

// makeFolder creates the capture's folder. A capture of several exhibits may last as long as the
// stop, so for such a capture makeFolder also writes a provisional index. After a crash, whatever
// was read by then can still be found.
func (c *Capture) makeFolder() error {
	if err := c.locker.claim(c.folder); err != nil {
		return err
	}
	first, _ := c.snapshot()
	if len(first.Items) < 2 {
		return nil
	}
	for i, it := range first.Items {
		if it.File != "" {
			first.Items[i].Missing, first.Items[i].CutShort = "", "the capture is still under way, or was not finished"
		}
	}
	_ = first.write(c.folder) // conclude writes the final index, and reports a failure.
	return nil
}

// conclude writes the index, and sets the result.
func (c *Capture) conclude() {
	err := c.claim()
	if errors.Is(err, errTaken) && keeps(c.folder, &c.result) {
		return
	}
	last, unwritten := c.snapshot()
	if err == nil {
		err = last.write(c.folder)
		if err != nil && !indexed(c.folder) {
			_ = os.RemoveAll(c.folder) // Without an index nobody would find the files. The next stop may do better.
		} else {
			c.locker.count(c.folder)
			c.result.Folder = c.folder
		}
	}
	c.failure = cmp.Or(err, unwritten)
	if c.result.Folder == "" {
		last.Items = []item{{About: c.witness.Stakes().Saves, Missing: why(err)}}
	}
	tell(&c.result, last.Items)
}
