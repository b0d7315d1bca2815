package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/internal/front/webhook"
	"github.com/sandhold/sandhold/reconcile"
)

// notifyPatience is how long a finished run waits for its notifications to be sent.
const notifyPatience = 1500 * time.Millisecond

// notifier tells people about holds. It posts to $SANDHOLD_NOTIFY_URL, and records an event on an engine that
// has events.
type notifier struct{ webhook *webhook.Webhook }

func (a *app) newNotifier(config *reconcile.Config) *notifier {
	url := strings.TrimSpace(a.getenv("SANDHOLD_NOTIFY_URL"))
	n := &notifier{webhook.New(url)}
	config.Announce = true
	if url != "" {
		config.Notify = n.webhook.Send
	}
	return n
}

// close waits briefly for the pending notifications. It returns how many were not sent, and why.
func (n *notifier) close() (unsent int, cause error) {
	n.webhook.Close(notifyPatience)
	return n.webhook.Unsent()
}

// flush calls close at the end of a command. It returns a warning if any notification was not sent.
func (n *notifier) flush() *reconcile.Problem {
	unsent, cause := n.close()
	if unsent == 0 {
		return nil
	}
	return &reconcile.Problem{Severity: reconcile.Warning, Code: reconcile.CodeNotice,
		Message: fmt.Sprintf("%s not sent to SANDHOLD_NOTIFY_URL: %v", words.Count(unsent, "notification was", "notifications were"), cause)}
}
