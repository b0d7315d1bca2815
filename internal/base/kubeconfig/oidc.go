package kubeconfig

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // registers the auth-provider "oidc"
	"k8s.io/client-go/rest"
)

// LoginError means that no token could be had, so the request was never sent.
type LoginError struct{ issuer, cause string }

func (e *LoginError) Error() string {
	return fmt.Sprintf("cannot renew the kubeconfig's login at %s: %s; log in again, as you would for kubectl", e.issuer, e.cause)
}

// useAuthProvider takes the config's auth-provider, if it has one, away from client-go and
// calls it from a transport of ours. Left to client-go, the provider would keep its first
// tokens after kubectl had replaced them, and would ignore the deadline of a request.
func useAuthProvider(config *rest.Config) error {
	settings := config.AuthProvider
	if settings == nil {
		return nil
	}
	if settings.Name != "oidc" {
		return fmt.Errorf("its auth-provider %q is not supported: use your provider's exec plugin, as current versions of kubectl do", settings.Name)
	}
	// client-go shares one provider among all who pass the same key, whoever their user is.
	key := fmt.Sprintf("%s %x", config.Host, sha256.Sum256(fmt.Append(nil, settings.Config)))
	provider, err := rest.GetAuthProvider(key, settings, saveIfPossible{config.AuthConfigPersister})
	if err != nil {
		return fmt.Errorf("its auth-provider oidc is incomplete: %w", err)
	}
	config.AuthProvider = nil
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &loggedIn{issuer: settings.Config["idp-issuer-url"], signer: provider.WrapTransport(headerEcho{}), next: next}
	})
	return nil
}

// saveIfPossible writes renewed tokens to the kubeconfig. If the file is read-only, as in a
// Secret, the tokens are still good, and the provider keeps them in memory.
type saveIfPossible struct {
	file rest.AuthProviderConfigPersister
}

func (s saveIfPossible) Persist(settings map[string]string) error {
	_ = s.file.Persist(settings)
	return nil
}

// headerEcho sends nothing. It answers with the request's headers, which shows what a provider has added.
type headerEcho struct{}

func (headerEcho) RoundTrip(request *http.Request) (*http.Response, error) {
	return &http.Response{Header: request.Header, Body: http.NoBody}, nil
}

// loggedIn adds the provider's token to each request.
type loggedIn struct {
	issuer       string
	signer, next http.RoundTripper
}

func (l *loggedIn) RoundTrip(request *http.Request) (*http.Response, error) {
	authorization, err := l.authorization(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", authorization)
	return l.next.RoundTrip(request)
}

// authorization returns the header's value. A renewal goes on after ctx has ended, because
// the issuer may already have spent the old refresh token.
func (l *loggedIn) authorization(ctx context.Context) (string, error) {
	signed, failed := make(chan string, 1), make(chan error, 1)
	go func() {
		echo, err := l.signer.RoundTrip(&http.Request{Header: http.Header{}})
		if err != nil {
			failed <- err
			return
		}
		defer echo.Body.Close()
		signed <- echo.Header.Get("Authorization")
	}()
	select {
	case value := <-signed:
		return value, nil
	case err := <-failed:
		return "", &LoginError{l.issuer, err.Error()}
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// WrappedRoundTripper lets client-go close the idle connections.
func (l *loggedIn) WrappedRoundTripper() http.RoundTripper { return l.next }
