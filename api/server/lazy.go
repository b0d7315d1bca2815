package server

import (
	"context"
	"sync"
	"time"
)

// lazyTimeout is like [context.WithTimeout], for work that seldom waits. It starts its timer only at the
// first call of Deadline, Done or Err, and the timeout counts from then.
type lazyTimeout struct {
	parent  context.Context
	timeout time.Duration

	once   sync.Once
	timed  context.Context
	cancel context.CancelFunc
}

func (c *lazyTimeout) Deadline() (time.Time, bool) { return c.start().Deadline() }
func (c *lazyTimeout) Done() <-chan struct{}       { return c.start().Done() }
func (c *lazyTimeout) Err() error                  { return c.start().Err() }
func (c *lazyTimeout) Value(key any) any           { return c.parent.Value(key) }

func (c *lazyTimeout) start() context.Context {
	c.once.Do(func() { c.timed, c.cancel = context.WithTimeout(c.parent, c.timeout) })
	return c.timed
}

// release stops the timer, if there is one.
func (c *lazyTimeout) release() {
	c.once.Do(func() { c.timed, c.cancel = c.parent, func() {} })
	c.cancel()
}
