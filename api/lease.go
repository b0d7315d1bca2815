package api

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	sandholdv1 "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/base/renewal"
)

// ErrLeaseLost is wrapped by the cause of a context that [Client.KeepLease] has cancelled.
var ErrLeaseLost = renewal.ErrLost

// Lease keeps sandboxes Running until a time. It starts them and the sandboxes that they need, and waits
// until they run. To renew a lease, call Lease again. A call never shortens a lease. It needs the scope
// lease.
func (c *Client) Lease(ctx context.Context, req *sandholdv1.LeaseRequest) (*sandholdv1.Report, error) {
	return c.whole.Lease(ctx, req)
}

// KeepLease calls [Client.Lease], and then renews the lease in the background until stop is
// called or ctx ends. The lease is then left to run out, since others may share it.
//
// Do your work with the context leased. It is cancelled if a renewal is refused, or if no renewal succeeds
// before the lease runs out. [context.Cause] then wraps [ErrLeaseLost]. To get the refusal and its hold's ID,
// pass that cause or err to [ProblemOf].
func (c *Client) KeepLease(ctx context.Context, req *sandholdv1.LeaseRequest) (leased context.Context, stop context.CancelFunc, err error) {
	if req.GetUntil() != nil || req.GetEnd() {
		return nil, nil, errors.New("a lease that is renewed takes neither Until nor End: give a Duration, or leave that to idleAfter")
	}
	req = proto.CloneOf(req)
	lease := renewal.Lease{For: req.GetDuration().AsDuration(), Ask: func(ctx context.Context) renewal.Answer {
		report, err := c.Lease(ctx, req)
		answer := renewal.Answer{Err: err, Code: ProblemOf(err).GetCode()}
		for _, s := range report.GetSandboxes() {
			answer.IdleAfterSeconds = append(answer.IdleAfterSeconds, s.IdleAfterSeconds)
		}
		return answer
	}}
	if err := lease.Take(ctx).Err; err != nil {
		return nil, nil, err
	}
	leased, cancel := context.WithCancelCause(ctx)
	go func() { cancel(lease.Keep(leased)) }()
	return leased, func() { cancel(nil) }, nil
}
