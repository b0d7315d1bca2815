package reconcile_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

const idleAfter = 15 * time.Minute

// pitch is a yard with one sandbox, dev, on a fake clock that starts at midnight on a Saturday.
type pitch struct {
	*yard
	entry schema.Sandbox
}

var onlyDev = reconcile.Scope{Names: []string{"dev"}}

// onPitch starts dev running, with an idleAfter.
func onPitch(t *testing.T, test func(p *pitch)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &pitch{yard: newYard(t)}
		p.entry = p.add("dev", "")
		p.entry.IdleAfter = idleAfter
		p.fake.Change("dev", func(sb *drivers.Sandbox) { sb.Created, sb.StartedAt = time.Now(), time.Now() })
		test(p)
	})
}

func (p *pitch) files() schema.Desired { return declaring(p.entry) }

func (p *pitch) onlyOnMondays() {
	monday, err := schema.ParseWindow("Mon")
	p.must(err)
	p.entry.IdleAfter, p.entry.Schedule = 0, &schema.Schedule{TimeZone: time.UTC, Running: []schema.Window{monday}}
}

// elsewhere returns a machine with an empty state.
func (p *pitch) elsewhere() *reconcile.Reconciler {
	other := &yard{TB: p.TB, path: p.TempDir() + "/state.db"}
	return other.over(func(schema.Target) drivers.Driver { return p.fake })
}

func (p *pitch) lease(length time.Duration) reconcile.Status {
	p.Helper()
	done, err := p.Lease(p.Context(), p.files(), reconcile.LeaseRequest{Scope: onlyDev, For: &length})
	p.must(err)
	return done.Sandboxes[0]
}

// after waits, applies the files with an empty state, and checks dev's phase.
func (p *pitch) after(wait time.Duration, want schema.Phase) *reconcile.Report {
	p.Helper()
	time.Sleep(wait)
	done, err := p.elsewhere().Converge(p.Context(), p.files(), reconcile.Options{})
	p.must(err)
	p.expect("dev", want)
	return done
}

func (p *pitch) notes() []drivers.Note {
	notes, err := p.fake.Notes(p.Context(), p.fake.Get("dev"))
	p.must(err)
	return notes
}

func (p *pitch) refusal(err error, code reconcile.Code, words string) {
	p.Helper()
	problem, _ := errors.AsType[*reconcile.Problem](err)
	if problem == nil || problem.Code != code || !strings.Contains(problem.Message, words) {
		p.Fatalf("the error is %v, want %s with %q", err, code, words)
	}
}
