// Package renewal keeps a lease alive, for the command line and the API's client alike.
package renewal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandhold/sandhold/internal/base/wait"
)

const (
	// longestRest is the longest pause between two tries.
	longestRest = 5 * time.Second
	// leastPatience is the shortest timeout of one try, however short the lease is.
	leastPatience = 10 * time.Second
	// shortest is the length that is assumed if neither the request nor the answer gives one. No lease is
	// shorter.
	shortest = time.Second
)

// ErrLost is wrapped by the error of [Lease.Keep], along with the cause.
var ErrLost = errors.New("the lease is lost")

// Answer is the result of one request for a lease.
type Answer struct {
	// IdleAfterSeconds has the idleAfter of each sandbox that was leased.
	IdleAfterSeconds []float64
	Err              error
	// Code is the code of the problem that caused Err. It is empty if there is no such problem, for example
	// if no reply came.
	Code string
}

// final reports whether asking again cannot help.
func (a Answer) final() bool {
	switch a.Code {
	case "", "UNREACHABLE", "UNAVAILABLE", "BUSY", "FAILED", "INVALID_FILES":
		return false
	}
	return true
}

// Lease is a lease that is renewed again and again. It uses only durations and never the expiry time in a
// reply, because the server's clock may differ, and a reply may show someone else's longer lease.
type Lease struct {
	Ask func(context.Context) Answer
	// For is the length that Ask requests. It is zero if Ask leaves the length to the sandbox's idleAfter.
	For time.Duration

	// These describe the last request that was granted.
	length          time.Duration
	asked, answered time.Time
}

// Take asks once.
func (l *Lease) Take(ctx context.Context) Answer {
	asked := time.Now()
	answer := l.Ask(ctx)
	if answer.Err == nil {
		l.length, l.asked, l.answered = l.lengthOf(answer), asked, time.Now()
	}
	return answer
}

// lengthOf is the length of the lease that runs out first.
func (l *Lease) lengthOf(answer Answer) time.Duration {
	length := l.For
	for _, seconds := range answer.IdleAfterSeconds {
		if idleAfter := time.Duration(seconds * float64(time.Second)); l.For == 0 && idleAfter > 0 && (length == 0 || idleAfter < length) {
			length = idleAfter
		}
	}
	return max(length, shortest)
}

// Keep renews a lease that has been taken, each time a third of it has passed. It returns nil
// when ctx ends. It returns an error when a renewal is refused, or none succeeds before the
// lease runs out.
func (l *Lease) Keep(ctx context.Context) error {
	for wait.For(ctx, time.Until(l.asked.Add(l.length/3))) == nil {
		if err := l.renew(ctx); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%w: %w", ErrLost, err)
		}
	}
	return nil
}

func (l *Lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, l.answered.Add(l.length))
	defer cancel()
	var failure error
	for {
		answer := l.try(ctx)
		if answer.Err == nil || answer.final() {
			return answer.Err
		}
		// If the deadline cut this try short, the previous try's error explains more.
		if failure == nil || ctx.Err() == nil {
			failure = answer.Err
		}
		if wait.For(ctx, min(l.length/10, longestRest)) != nil {
			return fmt.Errorf("it ran out before a renewal succeeded: %w", failure)
		}
	}
}

// try asks once, with a timeout that leaves time for another try if the connection hangs.
func (l *Lease) try(ctx context.Context) Answer {
	ctx, cancel := context.WithTimeout(ctx, max(l.length/6, leastPatience))
	defer cancel()
	return l.Take(ctx)
}
