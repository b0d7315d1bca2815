package server

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/labels"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/reconcile"
)

// Limits on the names in one request.
const (
	maxNames     = 1000
	maxNameBytes = 1024
)

// service implements the methods, for callers that the gate has let in.
type service struct {
	Config
	// life ends when the server stops.
	life     context.Context
	gate     *gate
	listings listings
	// pageReaders bounds the pages of history that are being read from the state.
	pageReaders *semaphore.Weighted
}

func newService(life context.Context, config Config, gate *gate) *service {
	return &service{
		Config: config, life: life, gate: gate, listings: newListings(),
		pageReaders: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2))),
	}
}

var _ pb.SandboxServiceHandler = (*service)(nil)

func scopeOf(names []string, selector, namespace string, targets []string) (reconcile.Scope, error) {
	scope := reconcile.Scope{Names: names, Targets: targets, Namespace: namespace}
	all := slices.Concat(names, targets)
	switch {
	case len(all) > maxNames:
		return scope, failure(reconcile.CodeInvalid, "%d names are more than the limit of %d; use a selector, or several calls", len(all), maxNames)
	case slices.ContainsFunc(all, func(name string) bool { return name == "" || len(name) > maxNameBytes }):
		return scope, failure(reconcile.CodeInvalid, "a name must have 1 to %d bytes", maxNameBytes)
	case selector == "":
		return scope, nil
	case strings.TrimSpace(selector) == "": // It would choose everything.
		return scope, failure(reconcile.CodeInvalid, "the selector is blank")
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return scope, failure(reconcile.CodeInvalid, "the selector is not valid: %v", err)
	}
	scope.Labels = func(have map[string]string) bool { return parsed.Matches(labels.Set(have)) }
	return scope, nil
}
