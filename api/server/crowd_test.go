package server

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
)

// lag is how late some replies of the engine come, and how long a client keeps its hold.
const lag = 200 * time.Millisecond

// witness keeps what the clients have been told, and checks each start against it.
type witness struct {
	*testing.T
	reads atomic.Int32

	mu sync.Mutex
	// inForce has the holds that were acknowledged, and that nobody has asked to release.
	inForce map[placed]bool
	// leaving are the calls to cancel when their sandbox is next written to.
	leaving           map[string][]context.CancelFunc
	starts, cancelled int
}

type placed struct{ name, id string }

func (w *witness) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *witness) intercept(_ context.Context, call drivertest.Call, next func() error) error {
	if call.Method == "Markers" && w.reads.Add(1)%3 == 0 {
		defer time.Sleep(lag) // So a resume is planned on news that a hold has since overtaken.
	}
	if !slices.Contains([]string{"Mark", "Suspend", "Resume"}, call.Method) {
		return next()
	}
	w.locked(func() {
		for _, cancel := range w.leaving[call.Name] {
			cancel()
		}
		delete(w.leaving, call.Name)
	})
	time.Sleep(2 * time.Millisecond) // Others get their chance to overtake.
	w.mu.Lock()
	defer w.mu.Unlock()
	if call.Method == "Resume" {
		w.starts++
		for hold, binds := range w.inForce {
			if binds && hold.name == call.Name {
				w.Errorf("%s was started under %s", hold.name, hold.id)
			}
		}
	}
	return next()
}

// insist makes a call, and one time in three first makes it only to leave midway.
func (w *witness) insist(dice *rand.Rand, name string, call func(context.Context) error) error {
	if dice.IntN(3) == 0 {
		ctx, cancel := context.WithCancel(w.Context())
		w.locked(func() { w.leaving[name] = append(w.leaving[name], cancel) })
		if connect.CodeOf(call(ctx)) == connect.CodeCanceled {
			w.locked(func() { w.cancelled++ })
		}
	}
	return call(w.Context())
}

// act is one turn of a client: a resume or, where hold has an ID, a hold that it may keep.
func (w *witness) act(client pb.SandboxServiceClient, dice *rand.Rand, hold placed, keep bool) error {
	names := []string{hold.name}
	if hold.id != "" {
		if err := w.insist(dice, hold.name, func(ctx context.Context) error { return errorFrom(client.Hold(ctx, holding(hold.id, hold.name))) }); err != nil {
			return err
		}
		if w.locked(func() { w.inForce[hold] = true }); keep {
			return nil
		}
		if _, err := client.Resume(w.Context(), &pb.ResumeRequest{Names: names}); api.ProblemOf(err).GetCode() != "HELD" {
			return fmt.Errorf("resuming under %v: %w", hold, err)
		}
		time.Sleep(lag)
		w.locked(func() { w.inForce[hold] = false })
		if err := w.insist(dice, hold.name, func(ctx context.Context) error {
			return errorFrom(client.Release(ctx, &pb.ReleaseRequest{Names: names, HoldId: hold.id}))
		}); err != nil {
			return err
		}
	}
	err := w.insist(dice, hold.name, func(ctx context.Context) error { return errorFrom(client.Resume(ctx, &pb.ResumeRequest{Names: names})) })
	if api.ProblemOf(err).GetCode() == "HELD" {
		return nil
	}
	return err
}

func TestACrowdLosesNoHoldAndStartsNothingHeld(t *testing.T) {
	const clients, sandboxes, turns = 50, 10, 5
	f := newFixture(t, sandboxes)
	for i := range sandboxes / 2 {
		f.desired.Sandboxes[2*i].Mode = schema.ModeRunning // The watcher wants to start these too.
	}
	w := &witness{T: t, inForce: map[placed]bool{}, leaving: map[string][]context.CancelFunc{}}
	f.fake.Intercept = w.intercept
	f.start().watch()

	var crowd []pb.SandboxServiceClient
	for range clients / 2 {
		crowd = append(crowd, f.grpc(), f.as(api.Options{Token: f.secret}))
	}
	// Each turn begins with the holds drained and all sandboxes down, or few starts would be tried.
	for turn := range turns {
		for i := range sandboxes {
			f.fake.Change(nameOf(i), func(s *drivers.Sandbox) { s.Phase = schema.Suspended })
		}
		var acting sync.WaitGroup
		for c, client := range crowd {
			acting.Go(func() {
				dice := rand.New(rand.NewPCG(uint64(turn), uint64(c)))
				hold, keep := placed{name: nameOf(dice.IntN(sandboxes))}, turn >= turns-2 && c < 3
				if keep || dice.IntN(4) == 0 {
					hold.id = fmt.Sprintf("c%d-%d", c, turn)
				}
				time.Sleep(time.Duration(dice.IntN(100)) * time.Millisecond)
				if err := w.act(client, dice, hold, keep); err != nil {
					t.Errorf("client %d, turn %d, %v: %v", c, turn, hold, err)
				}
			})
		}
		acting.Wait()
	}

	for hold, binds := range w.inForce {
		s := f.get(hold.name)
		i := slices.IndexFunc(s.Holds, func(h *pb.Hold) bool { return h.Id == hold.id })
		if i < 0 || (s.Holds[i].State == pb.HoldState_HOLD_STATE_ACTIVE) != binds || binds && !f.fake.Get(hold.name).Stopped() {
			t.Errorf("%v should be on record, and in force is %t: %v", hold, binds, s)
		}
	}
	w.locked(func() {
		t.Logf("%d holds, %d starts, %d calls cancelled", len(w.inForce), w.starts, w.cancelled)
		if w.starts == 0 || w.cancelled == 0 {
			t.Error("the crowd proved nothing")
		}
	})
}
