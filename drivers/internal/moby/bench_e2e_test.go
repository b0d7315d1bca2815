//go:build e2e

package moby_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

// BenchmarkObserve has a new driver observe 100 containers, 10 of them held, in turns
// with one container list by curl. curl's time is its own measure, without its start-up.
func BenchmarkObserve(b *testing.B) {
	for _, kind := range containerrig.Kinds() {
		if !rig.Chosen(kind.Driver) {
			continue
		}
		b.Run(kind.Name, func(b *testing.B) {
			e := kind.Boot(b).(*containerrig.Engine)
			s := e.Session(b)
			for i := range 100 {
				e.Client(b, "create", "--name", fmt.Sprint("box-", i), image)
				if i < 10 {
					s.Record(fmt.Sprint("box-", i), schema.Active)
				}
			}
			var observing, curl float64
			for b.Loop() {
				start := time.Now()
				d := e.Open(b)
				_, err := d.Observe(s.Ctx, nil)
				observing += time.Since(start).Seconds()
				rig.Must(b, err)
				rig.Must(b, d.Close())

				took, err := rig.Command(nil, "", "curl", "--fail", "--silent", "--output", os.DevNull,
					"--write-out", "%{time_total}", "--unix-socket", e.Socket, "http://engine/containers/json?all=1")
				rig.Must(b, err)
				seconds, err := strconv.ParseFloat(took, 64)
				rig.Must(b, err)
				curl += seconds
			}
			b.ReportMetric(observing/float64(b.N)*1e9, "ns/op")
			b.ReportMetric(curl/float64(b.N)*1e9, "curl-ns/op")
			b.ReportMetric(observing/curl, "x-curl")
		})
	}
}
