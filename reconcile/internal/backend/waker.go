package backend

import (
	"sync"

	"github.com/sandhold/sandhold/drivers"
)

// Waker passes an engine's events on to those who wait for a sandbox to change.
// The zero value is ready for use.
type Waker struct {
	// Listen, if set, is called once, at the first Subscribe.
	Listen func()

	listening sync.Once
	waiting   sync.Map // from a channel to the name that it waits for
}

// Subscribe returns a channel that is signalled when the named sandbox may have changed.
func (w *Waker) Subscribe(name string) (woken <-chan struct{}, leave func()) {
	signal := make(chan struct{}, 1)
	w.waiting.Store(signal, name)
	if w.Listen != nil {
		w.listening.Do(w.Listen)
	}
	return signal, func() { w.waiting.Delete(signal) }
}

// Wake signals those who wait for the changed sandbox. Pass it to [drivers.Watcher.Watch].
func (w *Waker) Wake(changed drivers.Ref) {
	for signal, name := range w.waiting.Range {
		if changed.Name == name || changed.Name == "" {
			Nudge(signal.(chan struct{}))
		}
	}
}

// Nudge sends on a channel that has a buffer of one. It does nothing if a signal is already waiting there.
func Nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
