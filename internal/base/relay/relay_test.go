package relay

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStuckReceiverCostsBoundedMemoryAndHearsWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []int
		unstick := make(chan struct{})
		q := New(func(n int) { <-unstick; got = append(got, n) }, func(count int) { got = append(got, -count) })
		for n := range limit + 7 {
			q.Send(n)
		}
		if undelivered := q.Flush(time.Second); undelivered != limit+7 || len(q.waiting) != limit {
			t.Errorf("%d are undelivered, and %d kept", undelivered, len(q.waiting))
		}
		close(unstick)
		synctest.Wait()
		q.Send(1)
		if q.Flush(time.Second) != 0 || !slices.IsSorted(got[:limit]) || !slices.Equal(got[limit-1:], []int{limit - 1, -7, 1}) {
			t.Errorf("it ends with %v", got[limit-1:])
		}
	})
}

func TestFlushWaitsForAReceiverThatIsOnlySlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delivered := 0
		q := New(func(int) { time.Sleep(time.Second); delivered++ }, nil)
		for n := range 10 {
			q.Send(n)
		}
		if undelivered := q.Flush(2 * time.Second); undelivered != 0 || delivered != 10 {
			t.Errorf("%d are undelivered, and %d delivered", undelivered, delivered)
		}
	})
}
