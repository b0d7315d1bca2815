package server

import (
	"bufio"
	"context"
	"slices"

	"connectrpc.com/connect"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/front/wire"
	"github.com/sandhold/sandhold/reconcile"
)

// pieceBytes bounds the data in one message of a bundle.
const pieceBytes = 256 << 10

// Evidence is logged like a change, since a bundle may have secrets in it.
func (s *service) Evidence(ctx context.Context, req *pb.EvidenceRequest, stream *connect.ServerStream[pb.EvidenceResponse]) error {
	if _, err := scopeOf([]string{req.Name}, "", req.Namespace, nil); err != nil {
		return err
	}
	archive := bufio.NewWriterSize(pieces(func(data []byte) error {
		if _, err := s.gate.admit(callerOf(ctx).header, tokens.Evidence); err != nil {
			return err
		}
		return stream.Send(&pb.EvidenceResponse{Data: data})
	}), pieceBytes)
	report, _ := s.as(ctx).Evidence(ctx, s.Files(s.life), reconcile.EvidenceRequest{Name: req.Name, Namespace: req.Namespace}, archive)
	if report.Err() == nil {
		if err := archive.Flush(); err != nil {
			return err
		}
	}
	if err := judge(ctx, report, undone); err != nil {
		s.Log.Warn("request", "method", "Evidence", "actor", callerOf(ctx).Name, "error", err)
		return err
	}
	s.Log.Info("request", "method", "Evidence", "actor", callerOf(ctx).Name, "sandbox", report.Evidence[0].Name)
	return stream.Send(&pb.EvidenceResponse{Report: wire.EncodeReport(report)})
}

// pieces is a writer that sends its data in messages small enough for any client.
type pieces func([]byte) error

func (send pieces) Write(data []byte) (sent int, _ error) {
	for piece := range slices.Chunk(data, pieceBytes) {
		if err := send(piece); err != nil {
			return sent, err
		}
		sent += len(piece)
	}
	return sent, nil
}
