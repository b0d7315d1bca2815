package docker

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestTheEngineIsFoundInTheClientsOrder(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, ".docker/config.json"), `{"currentContext": "current"}`)
	for _, name := range []string{"current", "variable", "target"} {
		write(t, fmt.Sprintf("%s/.docker/contexts/meta/%x/meta.json", home, sha256.Sum256([]byte(name))),
			fmt.Sprintf(`{"Name": %q, "Endpoints": {"docker": {"Host": "ssh://%[1]s"}}}`, name))
	}
	both := []string{"DOCKER_HOST=ssh://host", "DOCKER_CONTEXT=variable"}
	for _, c := range []struct {
		target schema.Target
		env    []string
		want   string
	}{
		{schema.Target{}, []string{"DOCKER_CONFIG=" + t.TempDir()}, "docker.sock"},
		{schema.Target{}, nil, "ssh://current"},
		{schema.Target{}, both[1:], "ssh://variable"},
		{schema.Target{}, both, "ssh://host"},
		{schema.Target{Context: "default"}, both, "ssh://host"},
		{schema.Target{Context: "target"}, both, "ssh://target"},
		{schema.Target{Host: "ssh://declared"}, both, "ssh://declared"},
		{schema.Target{Context: "typo"}, nil, "see docker context ls"},
		{schema.Target{Host: "ssh://a", Context: "target"}, nil, "not both"},
	} {
		endpoint, err := locate(c.target, rig.Lookup(append([]string{"HOME=" + home}, c.env...)))
		got := endpoint.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%+v with %q gives %q, want %q", c.target, c.env, got, c.want)
		}
	}
}
