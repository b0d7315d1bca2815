package api

import (
	"context"

	sandholdv1 "github.com/sandhold/sandhold/api/sandhold/v1"
)

// Lease keeps sandboxes Running until a time. It starts them and what they need, and waits
// until they run. To renew a lease, call it again: no call shortens one. It needs the scope lease.
func (c *Client) Lease(ctx context.Context, req *sandholdv1.LeaseRequest) (*sandholdv1.Report, error) {
	return c.whole.Lease(ctx, req)
}
