package process

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// poll asks until the answer is yes or an error, or the context ends.
func poll(ctx context.Context, done func() (bool, error)) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 2, MaxInterval: 100 * time.Millisecond}
	notYet := errors.New("not yet")
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if ok, err := done(); ok || err != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		return struct{}{}, notYet
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return err
}
