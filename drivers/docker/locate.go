package docker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	clicontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"

	"github.com/sandhold/sandhold/drivers/internal/moby"
	"github.com/sandhold/sandhold/drivers/internal/tunnel"
	"github.com/sandhold/sandhold/schema"
)

const (
	defaultContext = "default"
	// engineEndpoint is the key of the engine among a context's endpoints.
	engineEndpoint = "docker"
)

// clientConfig is the docker client's configuration.
type clientConfig struct {
	dir      string
	contexts *store.ContextStore
	getenv   func(string) string
}

// locate finds the engine, in the docker client's order of precedence.
func locate(target schema.Target, getenv func(string) string) (moby.Endpoint, error) {
	dir := cmp.Or(getenv("DOCKER_CONFIG"), filepath.Join(cmp.Or(getenv("HOME"), "/"), ".docker"))
	endpointType := store.EndpointTypeGetter(engineEndpoint, func() any { return new(clicontext.EndpointMetaBase) })
	c := clientConfig{dir, store.New(filepath.Join(dir, "contexts"), store.NewConfig(nil, endpointType)), getenv}

	name := target.Context
	switch {
	case target.Host != "" && name != "":
		return moby.Endpoint{}, errors.New("a Docker target has a host or a context, not both")
	case target.Host != "":
		return c.fromHost(target.Host)
	case name == "" && getenv(client.EnvOverrideHost) == "":
		if name = getenv("DOCKER_CONTEXT"); name == "" {
			file, err := config.Load(dir)
			if err != nil {
				return moby.Endpoint{}, fmt.Errorf("cannot tell Docker's current context: %w", err)
			}
			name = file.CurrentContext
		}
	}
	if name == "" || name == defaultContext {
		return c.fromHost(cmp.Or(getenv(client.EnvOverrideHost), client.DefaultDockerHost))
	}
	return c.fromContext(name)
}

func (c clientConfig) fromHost(host string) (moby.Endpoint, error) {
	endpoint, err := parseHost(host)
	if err != nil || endpoint.URL.Scheme != "tcp" {
		return endpoint, err
	}
	if verify := c.getenv(client.EnvTLSVerify) != ""; verify || c.getenv("DOCKER_TLS") != "" {
		endpoint.TLS, err = loadTLS(cmp.Or(c.getenv(client.EnvOverrideCertPath), c.dir), endpoint.URL.Hostname(), verify)
		return endpoint, err
	}
	// The state database remembers only a context's host, so the host alone must lead to the context's
	// certificates.
	contexts, err := c.contexts.List()
	if err != nil {
		return moby.Endpoint{}, fmt.Errorf("cannot read Docker's contexts: %w", err)
	}
	for _, context := range contexts {
		if other, err := moby.ParseEndpoint(engineOf(context).Host); err == nil && other.String() == endpoint.String() {
			return c.fromContext(context.Name)
		}
	}
	return endpoint, nil
}

func (c clientConfig) fromContext(name string) (moby.Endpoint, error) {
	context, err := c.contexts.GetMetadata(name)
	if errdefs.IsNotFound(err) {
		return moby.Endpoint{}, fmt.Errorf("there is no Docker context %q in %s: see docker context ls", name, c.dir)
	} else if err != nil {
		return moby.Endpoint{}, err
	}
	engine := engineOf(context)
	endpoint, err := parseHost(engine.Host)
	if err != nil {
		return moby.Endpoint{}, fmt.Errorf("in Docker context %q: %w", name, err)
	}
	certs := filepath.Join(c.contexts.GetStorageInfo(name).TLSPath, engineEndpoint)
	if endpoint.URL.Scheme == "tcp" && (engine.SkipTLSVerify || present(certs) != "") {
		endpoint.TLS, err = loadTLS(certs, endpoint.URL.Hostname(), !engine.SkipTLSVerify)
	}
	return endpoint, err
}

func engineOf(context store.Metadata) clicontext.EndpointMetaBase {
	engine, _ := context.Endpoints[engineEndpoint].(clicontext.EndpointMetaBase)
	return engine
}

func parseHost(host string) (moby.Endpoint, error) {
	endpoint, err := moby.ParseEndpoint(host)
	if err != nil || endpoint.URL.Scheme != "ssh" {
		return endpoint, err
	}
	command := []string{"docker", "system", "dial-stdio"}
	if socket := endpoint.URL.Path; socket != "" {
		command = []string{"docker", "--host=unix://" + socket, "system", "dial-stdio"}
	}
	endpoint.Tunnel = tunnel.LoginAt(endpoint.URL, "").Command(command...)
	return endpoint, nil
}

// present returns path, or "" if there is nothing there.
func present(path string) string {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}
