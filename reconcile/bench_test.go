package reconcile_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

func BenchmarkNoOpPlan(b *testing.B) {
	for _, size := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			y := newYard(b)
			desired := y.fleet(size)
			b.ReportAllocs()
			for b.Loop() {
				_, err := y.Plan(b.Context(), desired, reconcile.Options{})
				y.must(err)
			}
		})
	}
}

// BenchmarkWatchGrowth compares a watcher of 1,000 sandboxes before and after 10,000 events.
// Half are outside starts of held sandboxes, and half are strangers that come and go.
func BenchmarkWatchGrowth(b *testing.B) {
	y := newYard(b)
	desired := y.fleet(1000)
	held := desired.Sandboxes[:20]
	for _, entry := range held {
		y.hold(entry.Key)
	}
	y.watch(reconcile.WatchConfig{}, desired)
	strangers := 0
	measureAfter := func(events int) (heap, goroutines float64) {
		for range events / 2 / len(held) {
			for _, entry := range held {
				strangers++
				stranger := y.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: fmt.Sprint("stranger-", strangers)}, Phase: schema.Running})
				y.force(entry.Key, schema.Running)
				y.force(stranger.Name, schema.Missing)
			}
			for _, entry := range held {
				for y.fake.Get(entry.Key).Phase != schema.Suspended {
					time.Sleep(time.Millisecond)
				}
			}
		}
		time.Sleep(3 * time.Second)
		y.drain()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc), float64(runtime.NumGoroutine())
	}
	heap, goroutines := measureAfter(1000)
	var laterHeap, laterGoroutines float64
	for b.Loop() {
		laterHeap, laterGoroutines = measureAfter(10_000)
	}
	b.ReportMetric(laterHeap/heap, "heap-ratio")
	b.ReportMetric(laterGoroutines/goroutines, "goroutine-ratio")
}
