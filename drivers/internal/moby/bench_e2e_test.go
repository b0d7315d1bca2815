//go:build e2e

package moby_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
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

// BenchmarkMarkerAfterYears reads and writes one sandbox's marker on two engines in turns.
// One has no past, and the other 10,000 closed holds. Each ratio is of their medians.
func BenchmarkMarkerAfterYears(b *testing.B) {
	for _, kind := range containerrig.Kinds() {
		if !rig.Chosen(kind.Driver) {
			continue
		}
		b.Run(kind.Name, func(b *testing.B) {
			young, old := kind.Boot(b).(*containerrig.Engine), kind.Boot(b).(*containerrig.Engine)
			old.Age(b, 10_000)
			volumes := len(old.Volumes(b))
			sessions := []containerrig.Session{young.Session(b), old.Session(b)}
			took := map[string]*[2][]float64{"read": {}, "write": {}, "observe": {}}
			for round := 0; b.Loop(); round++ {
				sb := containerrig.Gone(round)
				hold := []schema.Record{{Name: sb.Name, Hold: schema.Hold{ID: "new"}}}
				for i, s := range sessions {
					measure := func(what string, do func() error) {
						start := time.Now()
						rig.Must(b, do())
						took[what][i] = append(took[what][i], time.Since(start).Seconds()*1000)
					}
					measure("read", func() error { _, err := s.Markers(s.Ctx, sb); return err })
					measure("write", func() error { return s.Mark(s.Ctx, sb, hold) })
					measure("observe", func() error { _, err := s.Observe(s.Ctx, nil); return err })
				}
			}
			for what, samples := range took {
				b.ReportMetric(median(samples[1]), what+"-ms")
				b.ReportMetric(median(samples[1])/median(samples[0]), what+"-x-young")
			}
			b.ReportMetric(float64(volumes), "volumes")
		})
	}
}

// BenchmarkLinks has a new driver find the links of one of 100 running containers, in turns
// with one list by another.
func BenchmarkLinks(b *testing.B) {
	e := containerrig.Docker(b)
	for i := range 100 {
		e.Create(b, fmt.Sprint("box-", i))
	}
	s := e.Session(b)
	one := []drivers.Sandbox{s.See("box-50")}
	var linking, listing []float64
	for b.Loop() {
		d := e.Open(b)
		start := time.Now()
		_, err := d.(drivers.Linker).Links(s.Ctx, one)
		linking = append(linking, time.Since(start).Seconds()*1000)
		rig.Must(b, err)
		rig.Must(b, d.Close())

		start = time.Now()
		_, err = s.Observe(s.Ctx, nil)
		listing = append(listing, time.Since(start).Seconds()*1000)
		rig.Must(b, err)
	}
	b.ReportMetric(median(linking)*1e6, "ns/op")
	b.ReportMetric(median(linking)/median(listing), "x-observe")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
