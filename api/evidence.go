package api

import (
	"context"
	"errors"
	"io"

	"connectrpc.com/connect"

	sandholdv1 "github.com/sandhold/sandhold/api/sandhold/v1"
)

// Evidence writes a sandbox's bundle to archive, as a tar.gz, and reports what is in it. It
// needs the scope evidence. After an error, whatever was written is incomplete.
func (c *Client) Evidence(ctx context.Context, req *sandholdv1.EvidenceRequest, archive io.Writer) (*sandholdv1.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := c.whole.Evidence(ctx, req)
	if err != nil {
		cancel()
		return nil, err
	}
	defer stream.Close()
	defer cancel() // Cancel runs before Close, which would otherwise read the rest of the archive.
	var report *sandholdv1.Report
	for stream.Receive() {
		if _, err := archive.Write(stream.Msg().Data); err != nil {
			return nil, err
		}
		report = stream.Msg().Report
	}
	if err := stream.Err(); err != nil {
		return nil, err
	} else if report == nil {
		return nil, connect.NewError(connect.CodeDataLoss, errors.New("the bundle ended before its report"))
	}
	return report, nil
}
