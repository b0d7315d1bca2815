package drivertest

import (
	"os"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
)

func trace(s *suite) {
	tracer := optional[drivers.Tracer](s)
	sb := s.create()
	s.harness.Create(s.T, s.name+"-2")
	want := func(clue drivers.Clue, refs ...drivers.Ref) {
		s.Helper()
		for _, names := range [][]string{{sb.Name}, {sb.Name, drivers.Everywhere}} {
			got, err := tracer.Trace(s.ctx, clue, names)
			if err != nil || !slices.Equal(got, refs) {
				s.Errorf("in %q, %+v gives %+v and %v, want %+v", names, clue, got, err, refs)
			}
		}
	}
	for _, stranger := range []drivers.Clue{{ContainerID: strings.Repeat("0", 12)}, {Pod: "no-such-pod"}, {Pod: "a,b=c"}, {PID: os.Getpid()}} {
		want(stranger)
	}
	if s.profile.Clues == nil {
		return
	}
	for _, clue := range s.profile.Clues(s.T, s.name) {
		want(clue, sb.Ref)
		if id := clue.ContainerID; len(id) > 12 {
			want(drivers.Clue{ContainerID: id[:12]}, sb.Ref)
			want(drivers.Clue{ContainerID: id[1:]}) // Only a prefix of the ID matches.
		}
	}
}

func detect(s *suite) { s.must(optional[drivers.Detector](s).Detect(s.ctx)) }
