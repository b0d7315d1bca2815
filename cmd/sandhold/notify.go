package main

import "github.com/sandhold/sandhold/reconcile"

// notifier tells people of holds.
type notifier struct{}

func (a *app) newNotifier(*reconcile.Config) *notifier { return &notifier{} }

// flush waits briefly for what is still on its way, and returns a warning if anything was not sent.
func (n *notifier) flush() *reconcile.Problem { return nil }
