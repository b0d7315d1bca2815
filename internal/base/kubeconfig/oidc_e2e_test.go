//go:build e2e

package kubeconfig_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/kubernetes"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

func TestMain(m *testing.M) { rig.Main(m, schema.Kubernetes, nil) }

func TestARealAPIServerAcceptsARenewedLogin(t *testing.T) {
	i := newIssuer(t)
	e := kuberig.BootBare(t, "--oidc-issuer-url", i.URL, "--oidc-ca-file", i.caFile, "--oidc-client-id", "sandhold",
		"--oidc-signing-algs", "ES256", "--oidc-username-prefix", "oidc:")
	server, path := e.Open(t).Info().Endpoint, filepath.Join(t.TempDir(), "config")

	i.login(t, path, server, "revoked")
	d, err := kubernetes.Open(schema.Target{}, environment(path))
	rig.Must(t, err)
	if _, err := d.Observe(t.Context(), nil); !errors.Is(err, drivers.ErrNoEffect) || !strings.HasPrefix(err.Error(), "cannot renew") {
		t.Errorf("with a revoked login the driver gives %v", err)
	}

	i.login(t, path, server, i.refreshToken("ana"))
	rig.Eventually(t, func() error { // The API server fetches the issuer's keys in the background.
		if user, err := d.(drivers.Identifier).Caller(t.Context()); user != "oidc:ana" {
			return fmt.Errorf("the cluster calls the user %q: %w", user, err)
		}
		return nil
	})
	if out, err := rig.Command([]string{"KUBECONFIG=" + path, "HOME=" + t.TempDir()}, "", "kubectl", "auth", "whoami"); !strings.Contains(out, "oidc:ana") {
		t.Errorf("with the tokens that sandhold saved, kubectl gives %q, %v", out, err)
	}
}
