//go:build e2e

package bench

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

const listenAddress = "127.0.0.1:7070"

// lessor is a watcher that serves the API over TCP, and a client with a confined token.
type lessor struct {
	dock
	*api.Client
	pid   int
	token string
}

// newLessor starts the containers box-0 and up, and declares them with an idleAfter.
func newLessor(b *testing.B, count int, idleAfter string) lessor {
	b.Helper()
	l := lessor{dock: newDock(b)}
	l.start("box-", count, "")
	l.write("sandboxes.yaml", "sandboxes:\n", "  box-%d: {target: docker, idleAfter: "+idleAfter+"}\n", count)
	secret, err := l.command("sandhold", "token", "create", "proxy", "--scope", "lease", "--target", "docker").Output()
	rig.Must(b, err)
	l.token = string(bytes.TrimSpace(secret))
	l.pid = rig.Serve(b, l.env, rig.Tool(b, "bench/sandhold"), "watch", "-f", filepath.Join(l.dir, "sandboxes.yaml"), "--listen", listenAddress).Pid
	l.Client, err = api.New(listenAddress, api.Options{Token: l.token})
	rig.Must(b, err)
	time.Sleep(5 * time.Second)
	return l
}

// ask repeats a request on one connection, for as long as again says so. It parses only the
// first answer, and takes the others by their length, so that it costs little beside the server.
func (l lessor) ask(path string, status int, again func() bool) error {
	conn, err := net.Dial("tcp", listenAddress)
	if err != nil {
		return err
	}
	defer conn.Close()
	request := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: sandhold\r\nAuthorization: Bearer %s\r\n\r\n", path, l.token)
	if _, err := conn.Write(request); err != nil {
		return err
	}
	var first bytes.Buffer
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(conn, &first)), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != status {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	statusLine, _, _ := bytes.Cut(first.Bytes(), []byte("\n"))
	for answer := make([]byte, first.Len()); again(); {
		if _, err := conn.Write(request); err != nil {
			return err
		} else if _, err := io.ReadFull(conn, answer); err != nil || !bytes.HasPrefix(answer, statusLine) {
			return fmt.Errorf("the answer changed to %q: %w", answer, err)
		}
	}
	return nil
}

// flood returns a contender that makes so many requests on 16 connections.
func (l lessor) flood(requests int64, path string, status int) func() time.Duration {
	return func() time.Duration {
		var made atomic.Int64
		var group errgroup.Group
		began := time.Now()
		for range 16 {
			group.Go(func() error { return l.ask(path, status, func() bool { return made.Add(1) < requests }) })
		}
		rig.Must(l, group.Wait())
		return time.Since(began)
	}
}

// The empty handler is the one for an unknown path, which answers before it looks at a token.
func BenchmarkWakeOfRunningAgainstEmptyHandler(b *testing.B) {
	const requests = 100_000
	l := newLessor(b, 1, "15m")
	took := race(9, l.flood(requests, "/wake/box-0", http.StatusOK), l.flood(requests, "/nothing", http.StatusNotFound))
	rate := func(s sample) float64 { return requests / s.median() * 1000 }
	figure("requests on 16 connections: /wake of a running container / empty handler", rate(took[0]), rate(took[1]), "/s")
}

func BenchmarkWakeAgainstBareStart(b *testing.B) {
	l := newLessor(b, 1, "15m")
	l.start("bare-", 1, "")
	asleep := func(name string, start func()) func() time.Duration {
		return func() time.Duration {
			_, err := l.Lease(b.Context(), &pb.LeaseRequest{Names: []string{"box-0"}, End: true})
			rig.Must(b, err)
			l.call(name + "/kill")
			l.call(name + "/wait")
			time.Sleep(time.Second)
			took := timed(start)
			time.Sleep(500 * time.Millisecond)
			return took
		}
	}
	wake := func() { rig.Must(b, l.ask("/wake/box-0", http.StatusOK, func() bool { return false })) }
	took := race(31, asleep("box-0", wake), asleep("bare-0", func() { l.call("bare-0/start") }))
	figure("a suspended container: /wake / a bare start", took[0].median(), took[1].median(), "ms")
}

// The engine's own event for the signal stands for the stop request.
func BenchmarkEndOfLeaseAgainstASecond(b *testing.B) {
	l := newLessor(b, 1, "1s")
	took := race(15, func() time.Duration {
		signalled, died := l.expect(1, "container", "kill"), l.expect(1, "container", "die")
		granted, err := l.Lease(b.Context(), &pb.LeaseRequest{Names: []string{"box-0"}, Duration: durationpb.New(3 * time.Second)})
		rig.Must(b, err)
		late := signalled().Sub(granted.Sandboxes[0].Lease.Until.AsTime())
		died()
		return late
	})
	figure("from the end of a lease to the stop signal, at worst / a second", took[0].percentile(100), 1000, "ms")
}

func BenchmarkRenewalsAgainstACore(b *testing.B) {
	const count, period, rounds = 1000, 10 * time.Second, 15
	l := newLessor(b, count, "15m")
	next := l.victims(2 * rounds)
	renew := func(ctx context.Context, i int) error {
		_, err := l.Lease(ctx, &pb.LeaseRequest{Names: []string{fmt.Sprint("box-", i)}})
		return err
	}
	for i := range count {
		rig.Must(b, renew(b.Context(), i))
	}
	idle := race(rounds, l.holding(next))[0]

	ctx, stop := context.WithCancel(b.Context())
	var renewing errgroup.Group
	for i := range count {
		renewing.Go(func() error {
			for pause := period * time.Duration(i) / count; wait.For(ctx, pause) == nil; pause = period {
				if err := renew(ctx, i); err != nil && ctx.Err() == nil {
					return err
				}
			}
			return nil
		})
	}
	// Each span is one round of writes: a lease is written again after a tenth of its length.
	const span = 100 * time.Second
	time.Sleep(span)
	cpuBefore, memoryBefore := cpuTime(b, l.pid), peakMemory(b, l.pid)
	time.Sleep(span)
	figure("1,000 containers, each renewed every 10 s: CPU time / 5% of a core", cpuTime(b, l.pid)-cpuBefore, span.Seconds()*50, "ms")
	figure("the watcher's peak memory: after two rounds of writes / after one", peakMemory(b, l.pid), memoryBefore, "MiB")
	hold := l.holding(next)
	busy := race(rounds, func() time.Duration {
		time.Sleep(span / rounds) // So the holds meet every part of a round of writes.
		return hold()
	})[0]
	stop()
	rig.Must(b, renewing.Wait())
	figure("hold --grace 0: beside those renewals / with the leases but no renewals", busy.median(), idle.median(), "ms")
}
