package reconcile

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sandhold/sandhold/drivers"
)

// The longest pause between two looks, without and with events to cut it short.
const (
	pollBlind   = 500 * time.Millisecond
	pollWatched = 2 * time.Second
)

// await looks at the sandbox until done is satisfied, at least once and for at most budget.
func (j *job) await(ctx context.Context, budget time.Duration, done func() bool) error {
	deadline := time.NewTimer(budget)
	defer deadline.Stop()
	pace := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 2, MaxInterval: pollBlind}
	var woken <-chan struct{}
	for {
		if j.look(ctx); done() {
			return nil
		}
		if woken == nil && can[drivers.Watcher](j.part.backend) {
			var leave func()
			woken, leave = j.waker.subscribe(j.seen.Name)
			defer leave() // Once, for the rest of the wait.
			pace.MaxInterval = pollWatched
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-deadline.C:
			return fmt.Errorf("gave up waiting after %s", budget.Round(time.Second/10))
		case <-woken:
		case <-time.After(pace.NextBackOff()):
		}
	}
}

// pause waits for d, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// waker shares one stream of a back end's events among the jobs that wait on it. The
// stream starts with the first of them. If it breaks they still poll.
type waker struct {
	start, close func()

	mu      sync.Mutex
	waiting map[chan struct{}]string
}

func newWaker(ctx context.Context, b *backend, names []string) *waker {
	ctx, cancel := context.WithCancel(ctx)
	w := &waker{close: cancel, waiting: map[chan struct{}]string{}}
	w.start = sync.OnceFunc(func() {
		watcher, _ := drivers.As[drivers.Watcher](b.driver)
		go watcher.Watch(ctx, names, w.wake) //nolint:errcheck // Polling finds whatever it would have.
	})
	return w
}

func (w *waker) subscribe(name string) (woken <-chan struct{}, leave func()) {
	signal := make(chan struct{}, 1)
	w.mu.Lock()
	w.waiting[signal] = name
	w.mu.Unlock()
	w.start()
	return signal, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.waiting, signal)
	}
}

func (w *waker) wake(changed drivers.Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for signal, name := range w.waiting {
		if changed.Name == name || changed.Name == "" {
			nudge(signal)
		}
	}
}

// nudge leaves a signal, unless one is waiting already.
func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
