package watch

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
)

const (
	// tidyLimit bounds one tidying, and tidyRest is the least time between two.
	tidyLimit = 5 * time.Minute
	tidyRest  = 30 * time.Second
)

// tidying tidies a watcher's engine in the background, so that no pass waits for it.
type tidying struct {
	due    chan *survey.Endpoint
	latest atomic.Pointer[report.Report]
}

// afterPass asks for a tidying, and returns what the latest one had to report.
func (t *tidying) afterPass(found *survey.Survey) *report.Report {
	if found.Unreachable == nil {
		select {
		case t.due <- found.Endpoint:
		default:
		}
	}
	return cmp.Or(t.latest.Load(), &report.Report{})
}

func (t *tidying) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case endpoint := <-t.due:
			t.latest.Store(endpoint.Backend.Tidy(ctx, endpoint.Target(), tidyLimit))
			_ = wait.For(ctx, tidyRest)
		}
	}
}
