// Package kubeconfig finds a target's cluster, for the Kubernetes driver and the election.
package kubeconfig

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/sandhold/sandhold/schema"
)

const (
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// inCluster names the context that stands for a pod's service account.
	inCluster = "in-cluster"
)

// Load returns how to reach the target's cluster, and its default namespace. It reads
// the files in KUBECONFIG, or else ~/.kube/config, and in a pod its service account.
// A client made from the result takes up new credentials when those files change.
func Load(target schema.Target, getenv func(string) string) (*rest.Config, string, error) {
	files := filepath.SplitList(getenv("KUBECONFIG"))
	if home := getenv("HOME"); len(files) == 0 && home != "" {
		files = []string{filepath.Join(home, ".kube", "config")}
	}
	digest := digestOf(files)
	first, err := load(files, target, getenv)
	if err != nil {
		return nil, "", err
	}
	same := schema.Target{Context: first.context, Host: first.config.Host}
	reload := func() (*rest.Config, error) {
		again, err := load(files, same, getenv)
		return again.config, err
	}
	first.config.Wrap(func(transport http.RoundTripper) http.RoundTripper {
		return &renewing{files: files, reload: reload, digest: digest, current: transport}
	})
	return first.config, first.namespace, nil
}

// cluster is what the files say of one target.
type cluster struct {
	config             *rest.Config
	context, namespace string
}

func load(files []string, target schema.Target, getenv func(string) string) (cluster, error) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: files}
	kubeconfig, err := rules.Load()
	if err != nil {
		return cluster{}, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	if host := getenv("KUBERNETES_SERVICE_HOST"); host != "" && len(kubeconfig.Contexts) == 0 {
		addServiceAccount(kubeconfig, net.JoinHostPort(host, cmp.Or(getenv("KUBERNETES_SERVICE_PORT"), "443")))
	}
	name, err := chooseContext(kubeconfig, target)
	if err != nil {
		return cluster{}, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if err == nil {
		err = useAuthProvider(config)
	}
	if err != nil {
		return cluster{}, fmt.Errorf("cannot use the kubeconfig context %q: %w", name, err)
	}
	config.UserAgent = "sandhold"
	config.WarningHandler = rest.NoWarnings{}
	config.QPS = -1 // Callers bound their own concurrency, and a hold must not queue.
	return cluster{config: config, context: name, namespace: cmp.Or(target.Namespace, kubeconfig.Contexts[name].Namespace, "default")}, nil
}

// addServiceAccount stands in for [rest.InClusterConfig], which reads the process's environment.
func addServiceAccount(kubeconfig *api.Config, address string) {
	namespace, _ := os.ReadFile(serviceAccountDir + "/namespace") // Without the folder, the token's error says so.
	kubeconfig.Clusters[inCluster] = &api.Cluster{Server: "https://" + address, CertificateAuthority: serviceAccountDir + "/ca.crt"}
	kubeconfig.AuthInfos[inCluster] = &api.AuthInfo{TokenFile: serviceAccountDir + "/token"}
	kubeconfig.Contexts[inCluster] = &api.Context{Cluster: inCluster, AuthInfo: inCluster, Namespace: strings.TrimSpace(string(namespace))}
	kubeconfig.CurrentContext = inCluster
}

func chooseContext(kubeconfig *api.Config, target schema.Target) (string, error) {
	preferred := cmp.Or(target.Context, kubeconfig.CurrentContext)
	if target.Host != "" {
		for _, name := range append([]string{preferred}, slices.Sorted(maps.Keys(kubeconfig.Contexts))...) {
			if context, ok := kubeconfig.Contexts[name]; ok {
				if cluster, ok := kubeconfig.Clusters[context.Cluster]; ok && Endpoint(cluster.Server) == Endpoint(target.Host) {
					return name, nil
				}
			}
		}
		return "", fmt.Errorf("no kubeconfig context has the server %s: set KUBECONFIG to a file with one", Endpoint(target.Host))
	}
	if preferred == "" {
		return "", errors.New("no Kubernetes cluster is chosen: set KUBECONFIG, a current context, or the target's context")
	}
	if _, ok := kubeconfig.Contexts[preferred]; !ok {
		return "", fmt.Errorf("the kubeconfig has no context %q: see kubectl config get-contexts", preferred)
	}
	return preferred, nil
}

// Endpoint gives a server's URL one spelling, without credentials.
func Endpoint(server string) string {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(server)
	if err != nil {
		return "an invalid URL"
	}
	defaultPort := map[string]string{"https": ":443", "http": ":80"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort) + strings.TrimRight(u.EscapedPath(), "/")
}
