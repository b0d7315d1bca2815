package server

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

func (f *fixture) addEvents(n int) {
	rig.Must(f, f.store.Write(f.Context(), func(tx *state.Tx) error {
		for i := range n {
			rig.Must(f, tx.PutEvent(&schema.Event{Time: time.Unix(int64(i), 0), Address: schema.Address{Target: "docker", Name: nameOf(i)}}))
		}
		return nil
	}))
}

func TestHistoryComesInPagesThatCanBeAskedForAgain(t *testing.T) {
	f := newFixture(t, 1).start()
	f.addEvents(250)
	request := &pb.HistoryRequest{}
	for _, want := range []struct{ first, count int }{{0, 100}, {100, 100}, {200, 50}} {
		page, err := f.client.History(t.Context(), request)
		rig.Must(t, err)
		if want.first == 100 {
			wantError(t, errorFrom(f.client.History(t.Context(), &pb.HistoryRequest{PageToken: request.PageToken + "x_"})), connect.CodeInvalidArgument, "INVALID_ARGUMENT")
			page, err = f.client.History(t.Context(), request)
			rig.Must(t, err)
		}
		if len(page.Events) != want.count || page.Events[0].Address != "docker/"+nameOf(want.first) || (page.NextPageToken == "") != (want.count == 50) {
			t.Fatalf("from %d on: %d events, the first %v, and the token %q", want.first, len(page.Events), page.Events[0], page.NextPageToken)
		}
		request.PageToken = page.NextPageToken
		f.addEvents(1)
	}
}

func TestAHoldFinishesWhileEveryReaderIsStuck(t *testing.T) {
	f := newFixture(t, 1).start()
	f.addEvents(1)
	ctx, end := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer end()
	for range 32 {
		readers.Go(func() { _ = f.store.Read(ctx, func(*state.Tx) error { <-ctx.Done(); return nil }) })
	}
	rig.Eventually(t, func() error {
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		if f.store.Read(brief, func(*state.Tx) error { return nil }) == nil {
			return errors.New("a reader still gets through")
		}
		return nil
	})
	for range 32 {
		readers.Go(func() { _, _ = f.client.History(ctx, &pb.HistoryRequest{}) })
	}

	_, err := f.client.Hold(t.Context(), &pb.HoldRequest{Names: []string{nameOf(0)}, Reason: "leak"})
	if sb := f.fake.Get(nameOf(0)); err != nil || !sb.Stopped() {
		t.Errorf("the hold gives %v, and leaves it %s", err, sb.Phase)
	}
}
