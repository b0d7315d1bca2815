package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"
	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/api/internal/sandhold/v1/sandholdv1connect"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

const (
	// maxCalls is how many calls of one method may run at once. Each method has its own limit, so that other
	// calls cannot crowd out a hold.
	maxCalls = 128
	// maxWakes replaces maxCalls for leases and wakes, because a proxy's requests queue up while sandboxes
	// start.
	maxWakes = 16384
)

// wakePrefix starts the paths that a proxy requests before it passes a visitor's request on.
const wakePrefix = "/wake/"

// healthCheck is open to all, since a probe has no token. Health's Watch is not served:
// anyone could hold that stream open.
const healthCheck = "/" + grpchealth.HealthV1ServiceName + "/Check"

// rule says who may call a method, and counts the calls under way.
type rule struct {
	// scope is empty where any token will do.
	scope tokens.Scope
	limit int64
	slots *semaphore.Weighted
	// refuse writes an error in the form that the path's callers read.
	refuse func(http.ResponseWriter, *http.Request, error)
}

// gate checks every request before its handler runs. A path that has no rule is not served.
type gate struct {
	rules        map[string]rule
	tokens       *tokens.Keyring
	requireToken bool
	log          *slog.Logger
}

func newGate(file tokens.File, requireToken bool, log *slog.Logger) *gate {
	errorWriter := connect.NewErrorWriter()
	// An error means that the client has gone.
	asConnect := func(w http.ResponseWriter, r *http.Request, err error) { _ = errorWriter.Write(w, r, err) }
	asText := func(w http.ResponseWriter, _ *http.Request, err error) { refuseWake(w, err) }
	needs := func(scope tokens.Scope) rule {
		return rule{scope, maxCalls, semaphore.NewWeighted(maxCalls), asConnect}
	}
	return &gate{tokens: file.Keyring(), requireToken: requireToken, log: log, rules: map[string]rule{
		pb.SandboxServiceListSandboxesProcedure:        needs(tokens.Read),
		pb.SandboxServiceGetSandboxProcedure:           needs(tokens.Read),
		pb.SandboxServiceWatchSandboxesProcedure:       needs(tokens.Read),
		pb.SandboxServicePlanProcedure:                 needs(tokens.Read),
		pb.SandboxServiceHistoryProcedure:              needs(tokens.Read),
		pb.SandboxServiceSuspendProcedure:              needs(tokens.Operate),
		pb.SandboxServiceResumeProcedure:               needs(tokens.Operate),
		pb.SandboxServiceHoldProcedure:                 needs(tokens.Hold),
		pb.SandboxServiceReleaseProcedure:              needs(tokens.Release),
		sandholdv1connect.SandboxServiceCloseProcedure: needs(tokens.Release),
		pb.SandboxServiceDeleteProcedure:               needs(tokens.Delete),

		"/" + pb.SandboxServiceName + "/Evidence": needs(tokens.Evidence),

		"/" + pb.SandboxServiceName + "/Lease": {tokens.Lease, maxWakes, semaphore.NewWeighted(maxWakes), asConnect},
		wakePrefix:                             {tokens.Lease, maxWakes, semaphore.NewWeighted(maxWakes), asText},
		alertsPath:                             {tokens.Hold, maxCalls, semaphore.NewWeighted(maxCalls), asText},

		"/" + grpcreflect.ReflectV1ServiceName + "/ServerReflectionInfo":      needs(""),
		"/" + grpcreflect.ReflectV1AlphaServiceName + "/ServerReflectionInfo": needs(""),
	}}
}

// caller is who sent a request.
type caller struct {
	*tokens.Token
	// header is kept so that a stream can check again later that the token is still valid.
	header http.Header
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	return ctx.Value(callerKey{}).(caller) // This panics in a handler that is not behind the gate, which must never run.
}

// guard turns a request away before any of its body is read.
func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == healthCheck {
			next.ServeHTTP(w, r)
			return
		}
		route := r.URL.Path
		if strings.HasPrefix(route, wakePrefix) {
			route = wakePrefix
		}
		rule, known := g.rules[route]
		if !known {
			http.NotFound(w, r)
			return
		}
		who, err := g.admit(r.Header, rule.scope)
		if err == nil && !rule.slots.TryAcquire(1) {
			err = failure(codeBusy, "%d calls of this method are under way, which is the limit; try again", rule.limit)
		}
		if err != nil {
			g.log.Warn("request turned away", "method", path.Base(route), "peer", r.RemoteAddr, "actor", who.Name, "error", err)
			if connect.CodeOf(err) == connect.CodeUnauthenticated {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			rule.refuse(w, r, err)
			return
		}
		defer rule.slots.Release(1)
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller{who, r.Header})))
	})
}

// admit checks the caller's token and scope. It returns a token even with an error, so that the log can name
// the caller.
func (g *gate) admit(header http.Header, scope tokens.Scope) (*tokens.Token, error) {
	switch who, err := g.identify(header); {
	case err != nil:
		return &tokens.Token{}, err
	case who.Expired(time.Now()):
		return who, failure(codeUnauthenticated, "the token %s expired at %s: ask for a new one", who.Name, who.ExpiresAt.UTC().Format(time.RFC3339))
	case scope != "" && !who.Has(scope):
		return who, failure(codeMissingScope, "the token %s lacks the scope %s", who.Name, scope)
	default:
		return who, nil
	}
}

// identify checks a token whenever one is sent, even where none is required.
func (g *gate) identify(header http.Header) (*tokens.Token, error) {
	if len(header.Values("Authorization")) == 0 && !g.requireToken {
		owner := &tokens.Token{Name: header.Get("Sandhold-Actor"), Scopes: tokens.Scopes()}
		if err := (schema.Hold{ID: "any", Actor: owner.Name}).Validate(); err != nil {
			return nil, failure(reconcile.CodeInvalid, "%v", err)
		}
		return owner, nil
	}
	scheme, secret, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, failure(codeUnauthenticated, `this server needs a token: set SANDHOLD_TOKEN, or send "Authorization: Bearer TOKEN"`)
	}
	switch token, err := g.tokens.Find(strings.TrimSpace(secret)); {
	case errors.Is(err, tokens.ErrUnknown):
		return nil, failure(codeUnauthenticated, "%v", err)
	case err != nil:
		g.log.Error("problem", "error", err)
		return nil, failure(codeUnavailable, "the server cannot read its tokens; its log says why")
	default:
		return token, nil
	}
}
