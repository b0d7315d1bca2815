package server

import (
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	// wakeTimeout is below nginx's timeout of 60 s, so that the visitor gets sandhold's answer, which says
	// what went wrong.
	wakeTimeout    = 50 * time.Second
	maxWakeTimeout = 10 * time.Minute
	// retryAfter is in seconds.
	retryAfter = "5"
)

// These are shared by all answers, so that a renewal need not allocate them.
var (
	noStore   = []string{"no-store"}
	plainText = []string{"text/plain; charset=utf-8"}
	awake     = []byte("awake\n")
)

// wake answers a proxy that asks whether it may pass a request on to a sandbox.
func (s leasing) wake(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "use GET or HEAD", http.StatusMethodNotAllowed)
		return
	}
	req, timeout, err := parseWake(r.URL.Path)
	if err == nil {
		ctx := &lazyTimeout{parent: r.Context(), timeout: timeout}
		defer ctx.release()
		_, err = s.lease(ctx, methodWake, req)
	}
	if err != nil {
		refuseWake(w, err)
		return
	}
	w.Header()["Cache-Control"], w.Header()["Content-Type"] = noStore, plainText
	_, _ = w.Write(awake) // An error means that the client has gone.
}

// parseWake reads /wake/[for=D/][timeout=D/]NAME. The parameters are in the path because a proxy copies every
// other part of its request from the visitor's request.
func parseWake(path string) (req reconcile.LeaseRequest, timeout time.Duration, err error) {
	var given *time.Duration
	name := strings.TrimPrefix(path, wakePrefix)
	for {
		segment, rest, _ := strings.Cut(name, "/")
		key, value, isParameter := strings.Cut(segment, "=")
		if !isParameter {
			break
		}
		parsed, err := duration.Parse(value)
		switch {
		case key != "for" && key != "timeout":
			return req, 0, failure(reconcile.CodeInvalid, "there is no parameter %.40q: write /wake/for=15m/timeout=30s/NAME", key)
		case err != nil:
			return req, 0, failure(reconcile.CodeInvalid, "%s: %v", key, err)
		case key == "for" && req.For == nil:
			req.For = &parsed
		case key == "timeout" && given == nil:
			given = &parsed
		default:
			return req, 0, failure(reconcile.CodeInvalid, "%s is given twice", key)
		}
		name = rest
	}
	if timeout = wakeTimeout; given != nil {
		timeout = *given
	}
	if timeout <= 0 || timeout > maxWakeTimeout {
		return req, 0, failure(reconcile.CodeInvalid, "the timeout must be above 0, and at most %s", duration.Format(maxWakeTimeout))
	}
	req.Wake = true
	req.Scope, err = scopeOf([]string{name}, "", "", nil)
	return req, timeout, err
}

// refuseWake answers with one line of plain text.
func refuseWake(w http.ResponseWriter, err error) {
	refusal, _ := errors.AsType[*connect.Error](err)
	status := wakeStatus(refusal)
	maps.Copy(w.Header(), refusal.Meta())
	if w.Header()["Cache-Control"] = noStore; status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", retryAfter)
	}
	http.Error(w, refusal.Message(), status)
}

func wakeStatus(refusal *connect.Error) int {
	switch code := refusal.Code(); {
	case code == connect.CodeInvalidArgument:
		return http.StatusBadRequest
	case code == connect.CodeUnauthenticated:
		return http.StatusUnauthorized
	case code == connect.CodeNotFound:
		return http.StatusNotFound
	// Someone may fix the files at any moment.
	case refusal.Meta().Get("Sandhold-Code") == string(reconcile.CodeInvalidFiles):
		return http.StatusServiceUnavailable
	case code == connect.CodeFailedPrecondition, code == connect.CodePermissionDenied:
		return http.StatusForbidden
	}
	return http.StatusServiceUnavailable
}
