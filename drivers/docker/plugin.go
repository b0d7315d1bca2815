package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/docker/go-connections/sockets"

	"github.com/sandhold/sandhold/drivers/internal/moby"
)

const (
	// decisionTimeout bounds the guard's own calls to the daemon.
	decisionTimeout = 10 * time.Second
	protectArgument = "protect-storage"
	decisionPath    = "/AuthZPlugin.AuthZReq"
)

// decision is a plugin's answer to the daemon.
type decision struct {
	Allow bool
	Msg   string `json:",omitempty"`
}

// RunGuard serves the authorization plugin until the context ends. Its arguments are the
// daemon's endpoint and, optionally, the word protect-storage. It uses the socket that
// systemd passes, or else listens where the daemon looks for it.
func RunGuard(ctx context.Context, args []string, _ io.Reader, _ func(string) string) error {
	protect := len(args) == 2 && args[1] == protectArgument
	if len(args) != 1 && !protect {
		return errors.New("the Docker guard takes unix:///PATH of the daemon, and optionally " + protectArgument)
	}
	endpoint, err := moby.ParseEndpoint(args[0])
	if err != nil {
		return err
	}
	plugin, err := pluginFor(endpoint)
	if err != nil {
		return err
	}
	engine, err := connect(endpoint)
	if err != nil {
		return err
	}
	defer engine.Close()
	listener, err := listen(plugin.socket())
	if err != nil {
		return fmt.Errorf("cannot listen for the Docker daemon: %w", err)
	}

	server := &http.Server{Handler: guard{engine, protect}.handler(), ReadHeaderTimeout: decisionTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func listen(socket string) (net.Listener, error) {
	passed, err := activation.Listeners()
	switch {
	case err != nil:
		return nil, err
	case len(passed) == 1 && passed[0] != nil:
		return passed[0], nil
	}
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return nil, err
	}
	return sockets.NewUnixSocketWithOpts(socket, sockets.WithChmod(0o600))
}

func (g guard) handler() http.Handler {
	mux := http.NewServeMux()
	answer := func(path string, with func(*http.Request) any) {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			result := with(r)
			_, _ = io.Copy(io.Discard, r.Body) // If the body is left unread, the daemon's write fails and it waits before a retry.
			_ = json.NewEncoder(w).Encode(result)
		})
	}
	answer("/Plugin.Activate", func(*http.Request) any { return map[string][]string{"Implements": {"authz"}} })
	answer("/AuthZPlugin.AuthZRes", func(*http.Request) any { return decision{Allow: true} })
	answer(decisionPath, func(r *http.Request) any {
		veto, err := g.read(r)
		if err != nil {
			veto = "sandhold: cannot tell whether a hold forbids this: " + err.Error()
		}
		return decision{Allow: veto == "", Msg: veto}
	})
	return mux
}

func (g guard) read(r *http.Request) (veto string, err error) {
	var request authzRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return "", err
	}
	call, err := parseCall(request)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(r.Context(), decisionTimeout)
	defer cancel()
	return g.veto(ctx, call)
}
