package kubeconfig

import (
	"crypto/sha256"
	"net/http"
	"os"
	"strings"
	"sync"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// renewing is a transport that follows the kubeconfig. client-go rereads the token and
// certificate files that a kubeconfig names, but not credentials that stand in the kubeconfig.
type renewing struct {
	files []string
	// reload returns the configuration for the same server, as the files are now.
	reload func() (*rest.Config, error)

	mu      sync.Mutex
	digest  [sha256.Size]byte
	current http.RoundTripper
	renewed bool
}

func digestOf(files []string) (digest [sha256.Size]byte) {
	hash := sha256.New()
	for _, file := range files {
		text, _ := os.ReadFile(file) // Loading passes over a missing file too.
		hash.Write(text)
	}
	hash.Sum(digest[:0])
	return digest
}

func (r *renewing) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, renewed := r.transport()
	if renewed {
		// The layers above have added the first credentials, and the new transport would keep those.
		request = request.Clone(request.Context())
		for name := range request.Header {
			if name == "Authorization" || strings.HasPrefix(name, "Impersonate-") {
				request.Header.Del(name)
			}
		}
	}
	return transport.RoundTrip(request)
}

// transport keeps the credentials that it has while the files are half written, or no
// longer lead to its server.
func (r *renewing) transport() (transport http.RoundTripper, renewed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	digest := digestOf(r.files)
	if digest == r.digest {
		return r.current, r.renewed
	}
	config, err := r.reload()
	if err == nil {
		transport, err = rest.TransportFor(config)
	}
	if err == nil {
		utilnet.CloseIdleConnectionsFor(r.current)
		r.digest, r.current, r.renewed = digest, transport, true
	}
	return r.current, r.renewed
}

// WrappedRoundTripper lets client-go close the idle connections.
func (r *renewing) WrappedRoundTripper() http.RoundTripper {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}
