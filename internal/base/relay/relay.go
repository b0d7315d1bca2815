// Package relay passes values to a receiver that may be slow or stuck, such as a full pipe,
// without ever making the sender wait.
package relay

import (
	"sync"
	"time"
)

// limit is how many values may wait. It is more than a hold of 10,000 sandboxes sends at once.
const limit = 50_000

// Queue delivers values in order, one at a time. It has a goroutine only while values wait.
type Queue[T any] struct {
	deliver func(T)
	dropped func(count int)

	mu      sync.Mutex
	waiting []entry[T] // The first is being delivered.
	// sent and done count entries, and moved is closed and replaced when done grows.
	sent, done int
	moved      chan struct{}
}

// entry is a value, and how many were dropped right after it.
type entry[T any] struct {
	value        T
	droppedAfter int
}

// New returns a queue that calls deliver for each value. A value that is sent while the queue is full is
// dropped. The queue calls dropped at the point where those values would have been delivered.
func New[T any](deliver func(T), dropped func(count int)) *Queue[T] {
	return &Queue[T]{deliver: deliver, dropped: dropped}
}

// Send queues a value, and never blocks.
func (q *Queue[T]) Send(value T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == limit {
		q.waiting[limit-1].droppedAfter++
		return
	}
	q.waiting = append(q.waiting, entry[T]{value: value})
	q.sent++
	if len(q.waiting) == 1 {
		q.moved = make(chan struct{})
		go q.drain(q.waiting[0])
	}
}

func (q *Queue[T]) drain(next entry[T]) {
	for more := true; more; next, more = q.advance() {
		q.deliver(next.value)
		if next.droppedAfter > 0 {
			q.dropped(next.droppedAfter)
		}
	}
}

// advance takes the delivered entry off the queue, and returns the next.
func (q *Queue[T]) advance() (next entry[T], more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.done++
	close(q.moved)
	if len(q.waiting) == 1 {
		q.waiting = nil
		return next, false
	}
	q.moved = make(chan struct{})
	q.waiting[0] = entry[T]{}
	q.waiting = q.waiting[1:]
	return q.waiting[0], true
}

// Flush waits until what has been sent so far is delivered. It gives up if one delivery takes
// longer than patience, and returns how many of those values have not been delivered.
func (q *Queue[T]) Flush(patience time.Duration) (undelivered int) {
	q.mu.Lock()
	goal := q.sent
	q.mu.Unlock()
	for {
		q.mu.Lock()
		arrived, moved := q.done >= goal, q.moved
		q.mu.Unlock()
		if arrived {
			return 0
		}
		select {
		case <-moved:
		case <-time.After(patience):
			return q.countUpTo(goal)
		}
	}
}

func (q *Queue[T]) countUpTo(goal int) (values int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.waiting[:max(0, goal-q.done)] {
		values += 1 + e.droppedAfter
	}
	return values
}
