package server

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"connectrpc.com/connect"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/front/wire"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	// batchSize bounds the sandboxes, and the removals, in one message.
	batchSize = 100
	// recheck is how often a stream with nothing to send checks that its token is still valid.
	recheck = time.Second
)

// WatchSandboxes compares the watcher's latest view with what this reader has been sent.
// Nothing is queued for a reader, so a slow one holds up nobody and takes no more memory.
func (s *service) WatchSandboxes(ctx context.Context, req *pb.WatchSandboxesRequest, stream *connect.ServerStream[pb.WatchSandboxesResponse]) error {
	if _, err := scopeOf(req.Names, "", "", nil); err != nil {
		return err
	}
	r := reader{wanted: map[string]bool{}}
	for _, name := range req.Names {
		r.wanted[name] = true
	}
	for {
		view, later := s.Sandboxes()
		for _, message := range r.catchUp(s.visible(ctx, view)) {
			if err := stream.Send(message); err != nil {
				return err
			}
		}
		if err := s.await(ctx, later); err != nil {
			return err
		}
	}
}

// visible returns the part of the view that is within the caller's bounds.
func (s *service) visible(ctx context.Context, view []reconcile.Status) []reconcile.Status {
	if !callerOf(ctx).Bounds().Confines() {
		return view
	}
	return s.as(ctx).Visible(ctx, s.Files(s.life), view)
}

// await returns nil once there is a newer view and the caller's token is still valid.
func (s *service) await(ctx context.Context, later <-chan struct{}) error {
	// If the token is confined by labels, each view costs a listing of the engines. So such a caller gets at
	// most one view per recheck.
	woken := later
	if len(callerOf(ctx).Match) > 0 {
		woken = nil
	}
	for {
		select {
		case <-ctx.Done():
			if s.life.Err() != nil {
				return failure(codeUnavailable, "the server is stopping")
			}
			return ctx.Err()
		case <-woken:
		case <-time.After(recheck):
		}
		if _, err := s.gate.admit(callerOf(ctx).header, tokens.Read); err != nil {
			return err
		}
		select {
		case <-later:
			return nil
		default:
		}
	}
}

// reader is what one stream asked for, and what it has been sent.
type reader struct {
	wanted map[string]bool
	// sent is by name, and nil before the first message.
	sent map[string]reconcile.Status
}

func (r *reader) wants(s reconcile.Status) bool {
	return len(r.wanted) == 0 || r.wanted[s.Name] || r.wanted[s.Address.String()] ||
		slices.ContainsFunc(s.Groups, func(group string) bool { return r.wanted[group] })
}

// catchUp returns the messages that bring the reader to the view.
func (r *reader) catchUp(view []reconcile.Status) []*pb.WatchSandboxesResponse {
	var changed []reconcile.Status
	gone := r.sent
	r.sent = map[string]reconcile.Status{}
	for _, s := range view {
		if !r.wants(s) {
			continue
		}
		if !reflect.DeepEqual(s, gone[s.Name]) {
			changed = append(changed, s)
		}
		r.sent[s.Name] = s
		delete(gone, s.Name)
	}

	var messages []*pb.WatchSandboxesResponse
	for batch := range slices.Chunk(changed, batchSize) {
		messages = append(messages, &pb.WatchSandboxesResponse{Sandboxes: wire.Each(batch, wire.EncodeSandbox)})
	}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(gone)), batchSize) {
		messages = append(messages, &pb.WatchSandboxesResponse{Removed: wire.Each(batch, wire.Text)})
	}
	if first := gone == nil; first && len(messages) == 0 {
		messages = append(messages, &pb.WatchSandboxesResponse{})
	}
	if len(messages) > 0 {
		messages[len(messages)-1].Current = true
	}
	return messages
}
