package renewal

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var errCause = errors.New("the cause")

func TestKeep(t *testing.T) {
	const s = time.Second
	granted := func(idleAfter ...float64) func(context.Context) Answer {
		return func(context.Context) Answer { return Answer{IdleAfterSeconds: idleAfter} }
	}
	failed := func(code string) func(context.Context) Answer {
		return func(context.Context) Answer { return Answer{Err: errCause, Code: code} }
	}
	hung := func(ctx context.Context) Answer { <-ctx.Done(); return Answer{Err: ctx.Err()} }
	slow := func(context.Context) Answer { time.Sleep(50 * s); return Answer{} }
	type answers = []func(context.Context) Answer

	for name, c := range map[string]struct {
		length time.Duration
		// The last answer is repeated. The caller ends the renewals after 65 s.
		answers answers
		asked   []time.Duration
		lost    time.Duration
	}{
		"it renews at each third":                      {60 * s, answers{granted(3)}, []time.Duration{0, 20 * s, 40 * s, 60 * s}, 0},
		"the shortest idleAfter sets the pace":         {0, answers{granted(0, 900, 90)}, []time.Duration{0, 30 * s, 60 * s}, 0},
		"the pace follows a change of idleAfter":       {0, answers{granted(30), granted(150)}, []time.Duration{0, 10 * s, 60 * s}, 0},
		"a passing failure is tried again":             {90 * s, answers{granted(), failed(""), failed("BUSY"), granted()}, []time.Duration{0, 30 * s, 35 * s, 40 * s}, 0},
		"a request that hangs is tried again":          {90 * s, answers{granted(), hung, granted()}, []time.Duration{0, 30 * s, 50 * s}, 0},
		"a slow wake is followed by a renewal at once": {30 * s, answers{slow, granted()}, []time.Duration{0, 50 * s, 60 * s}, 0},
		"a refusal loses the lease at once":            {60 * s, answers{granted(), failed("HELD")}, []time.Duration{0, 20 * s}, 20 * s},
		"failures lose it when it runs out":            {30 * s, answers{granted(), hung, failed("UNREACHABLE"), hung}, []time.Duration{0, 10 * s, 23 * s, 26 * s}, 30 * s},
		"the caller's end is no loss":                  {180 * s, answers{granted(), hung}, []time.Duration{0, 60 * s}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 65*s)
				defer cancel()
				began := time.Now()
				var asked []time.Duration
				lease := Lease{For: c.length, Ask: func(ctx context.Context) Answer {
					asked = append(asked, time.Since(began))
					return c.answers[min(len(asked), len(c.answers))-1](ctx)
				}}
				err := errors.Join(lease.Take(ctx).Err, lease.Keep(ctx))
				if !slices.Equal(asked, c.asked) {
					t.Errorf("it asked at %v, want %v", asked, c.asked)
				}
				if c.lost == 0 && err != nil || c.lost != 0 && (time.Since(began) != c.lost || !errors.Is(err, ErrLost) || !errors.Is(err, errCause)) {
					t.Errorf("after %s it returned %v", time.Since(began), err)
				}
			})
		})
	}
}
