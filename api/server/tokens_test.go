package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/testing/rig"
)

func (f *fixture) expiring(name string, at time.Time) string {
	f.Helper()
	secret, err := f.tokens.Create(tokens.Token{Name: name, Scopes: tokens.Scopes(), Limits: tokens.Limits{ExpiresAt: at}})
	rig.Must(f, err)
	return secret
}

func TestATokenAndItsStreamsEndWhenItExpires(t *testing.T) {
	f := newFixture(t, 1).start()
	_, err := f.as(api.Options{Token: f.expiring("lasting", time.Now().Add(time.Hour))}).Plan(t.Context(), &pb.PlanRequest{})
	rig.Must(t, err)

	brief := f.as(api.Options{Token: f.expiring("brief", time.Now().Add(time.Second))})
	for _, err := range []error{drain(f.follow(t.Context(), brief)), errorFrom(brief.Plan(t.Context(), &pb.PlanRequest{}))} {
		wantError(t, err, connect.CodeUnauthenticated, "UNAUTHENTICATED")
		wantMention(t, err, "the token brief expired at ")
	}
}

func TestAProxyIsTurnedAwayWithAStatusThatItExpects(t *testing.T) {
	f := newFixture(t, 0)
	gate := newGate(f.tokens, true, f.config.Log)
	want := func(secret string, status int, code string) {
		t.Helper()
		req, reply := httptest.NewRequest(http.MethodGet, wakePrefix+"docker/a", nil), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+secret)
		gate.guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(reply, req)
		if reply.Code != status || reply.Header().Get("Sandhold-Code") != code {
			t.Errorf("got %d %v %s, want %d with %s", reply.Code, reply.Header(), reply.Body, status, code)
		}
	}
	want(f.token("proxy", tokens.Lease), http.StatusOK, "")
	want("wrong", http.StatusUnauthorized, "UNAUTHENTICATED")
	want(f.expiring("old", time.Now()), http.StatusUnauthorized, "UNAUTHENTICATED")
	want(f.token("operator", tokens.Read, tokens.Operate), http.StatusForbidden, "MISSING_SCOPE")
	rig.Must(t, gate.rules[wakePrefix].slots.Acquire(t.Context(), maxWakes))
	want(f.secret, http.StatusServiceUnavailable, "BUSY")
}

// project puts a copy of the file in dir as the kubelet does with a Secret: the name is a link
// through ..data, and an update swaps that link.
func project(t *testing.T, file tokens.File, dir string, mode os.FileMode) {
	data, err := os.ReadFile(string(file))
	version := filepath.Join(dir, ".."+rand.Text())
	rig.Must(t, errors.Join(err, os.Chmod(dir, 0o700), os.Mkdir(version, 0o755)))
	in := func(name string) string { return filepath.Join(dir, name) }
	if former, err := filepath.EvalSymlinks(in("..data")); err == nil {
		defer os.RemoveAll(former)
	} else {
		rig.Must(t, os.Symlink("..data/tokens.json", in("tokens.json")))
	}
	rig.Must(t, errors.Join(
		os.WriteFile(filepath.Join(version, "tokens.json"), data, mode),
		os.Symlink(filepath.Base(version), in("..data_tmp")), os.Rename(in("..data_tmp"), in("..data")), os.Chmod(dir, 0o555),
	))
}

func TestTwoServersShareTheTokensOfAReadOnlySecret(t *testing.T) {
	first, second, mount := newFixture(t, 1), anotherFixture(t, 1), t.TempDir()
	t.Cleanup(func() { _ = os.Chmod(mount, 0o700) })
	project(t, first.tokens, mount, 0o444)
	for _, f := range []*fixture{first, second} {
		f.config.Tokens = filepath.Join(mount, "tokens.json")
		f.start()
	}
	want := func(secret, code string) {
		t.Helper()
		for _, f := range []*fixture{first, second} {
			if _, err := f.as(api.Options{Token: secret}).Plan(t.Context(), &pb.PlanRequest{}); api.ProblemOf(err).GetCode() != code || (err == nil) != (code == "") {
				t.Fatalf("got %v, want the code %q", err, code)
			}
		}
	}
	for i, mode := range []os.FileMode{0o440, 0o444} {
		name := fmt.Sprint("team", i)
		secret := first.token(name, tokens.Read)
		want(secret, "UNAUTHENTICATED")
		project(t, first.tokens, mount, mode)
		want(secret, "")
		rig.Must(t, first.tokens.Revoke(name))
		project(t, first.tokens, mount, mode)
		want(secret, "UNAUTHENTICATED")
		want(first.secret, "")
	}
	if locks, _ := filepath.Glob(mount + "/*.lock"); len(locks) > 0 {
		t.Errorf("a server wrote %v", locks)
	}
}
