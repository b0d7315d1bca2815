//go:build e2e

package examples_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// The blocks of commands in a proxy's README, in their order.
const (
	setUpDocker = iota
	runWatch
	runProxy
	setUpKubernetes
)

// site is a copy of a proxy's example, which is run by the commands of its README.
type site struct {
	t      *testing.T
	engine rig.Engine
	proxy  string // names the example, and its token
	dir    string
	env    vars
	blocks []string
}

func newSite(t *testing.T, example string, engine rig.Engine) site {
	t.Helper()
	s := site{t: t, engine: engine, proxy: example, dir: t.TempDir(), env: machine(t)}
	rig.Must(t, os.CopyFS(s.dir, os.DirFS(example)))
	for _, pair := range engine.Env() {
		name, value, _ := strings.Cut(pair, "=")
		s.env[name] = value
	}
	s.env["IMAGE"] = s.env["RIG_IMAGE"]
	s.env["PATH"] = strings.Join([]string{filepath.Dir(build(t)), rig.Tool(t, "proxies/usr/bin"), rig.Tool(t, "proxies/usr/sbin"), s.env["PATH"]}, ":")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(read(t, example+"/README.md"), -1) {
		s.blocks = append(s.blocks, block[1])
	}
	return s
}

func (s site) run(script string) string {
	s.t.Helper()
	return mustBash(s.t, s.dir, s.env, script)
}

// serve runs a block that is one command, and waits until it listens.
func (s site) serve(block int, address string) *rig.Server {
	s.t.Helper()
	var env []string
	for name, value := range s.env {
		env = append(env, name+"="+value)
	}
	server := rig.Serve(s.t, env, "env", "--chdir", s.dir, "bash", "-c", "exec env "+s.blocks[block])
	rig.Eventually(s.t, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	return server
}

func (s site) edit(file, from, to string) {
	s.t.Helper()
	path := filepath.Join(s.dir, file)
	text := read(s.t, path)
	wantIn(s.t, text, from)
	rig.Must(s.t, os.WriteFile(path+".new", []byte(strings.Replace(text, from, to, 1)), 0o600))
	rig.Must(s.t, os.Rename(path+".new", path))
}

// visit sends one request, which is a POST if it has a body, and returns all that the visitor sees.
func (s site) visit(target, body string, want int) string {
	s.t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://127.0.0.1:8080"+target, strings.NewReader(body))
	rig.Must(s.t, err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer the-visitors-own")
	response, err := http.DefaultTransport.RoundTrip(request)
	rig.Must(s.t, err)
	defer response.Body.Close()
	head, err := httputil.DumpResponse(response, false)
	rig.Must(s.t, err)
	content, err := io.ReadAll(response.Body)
	rig.Must(s.t, err)
	seen := string(head) + string(content)
	if response.StatusCode != want {
		s.t.Fatalf("%s %s gives this, want %d:\n%.2000s", method, target, want, seen)
	}
	token := regexp.MustCompile(`[\w-]{30,}`).FindString(s.run("cat token*"))
	if token == "" || strings.Contains(seen, token) || strings.Contains(seen, "Sandhold-") || strings.Contains(seen, "INC-1") {
		s.t.Fatalf("%s %s shows the token %q, or sandhold's answer:\n%.2000s", method, target, token, seen)
	}
	return seen
}

// leaseLeft is negative if the app has no lease.
func (s site) leaseLeft() time.Duration {
	s.t.Helper()
	var status struct {
		Sandboxes []struct{ Lease schema.Lease }
	}
	rig.Must(s.t, json.Unmarshal([]byte(s.run("sandhold status -o json app")), &status))
	return time.Until(status.Sandboxes[0].Lease.Until)
}

func (s site) awaitSleep() {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		if s.engine.Running(s.t, "app") || s.run("sandhold status -o json app | jq -r '.sandboxes[0].phase'") != "Suspended" {
			return errors.New("app is not asleep")
		}
		return nil
	})
}

// tour checks what the README promises. Its first part has the files as they are shipped.
func (s site) tour(config string) {
	t := s.t
	s.run("sandhold suspend app")
	s.awaitSleep()
	watch, proxy := s.serve(runWatch, "127.0.0.1:7070"), s.serve(runProxy, "127.0.0.1:8080")

	t.Log("The first request wakes the app, which gets its body and the visitor's own credentials.")
	body := strings.Repeat("0123456789", 3000)
	wantIn(t, s.visit("/?q=1", body, http.StatusOK), "REQUEST_METHOD=POST", "REQUEST_URI=/?q=1", "Bearer the-visitors-own", body)

	t.Log("The visitor chooses neither the sandbox nor the length.")
	wantIn(t, s.visit("/?for=7d&timeout=0&name=other", "", http.StatusOK), "REQUEST_METHOD=GET")
	for _, target := range []string{"/_wake", "/other", "/for=7d/app", "/wake/for=7d/other"} {
		s.visit(target, "", http.StatusNotFound) // Had the proxy asked to wake "other", this would be 503.
	}
	if left := s.leaseLeft(); left < 10*time.Minute || left > 17*time.Minute {
		t.Errorf("the lease has %s left, want about 15m", left)
	}

	t.Log("A held sandbox stays down.")
	s.run("sandhold hold app --reason leak --hold-id INC-1")
	s.visit("/", "", http.StatusForbidden)
	s.visit("/", "a body", http.StatusForbidden)
	if s.engine.Running(t, "app") {
		t.Error("a request has started the held sandbox")
	}
	s.run("sandhold release app --hold-id INC-1; sandhold resume app; sandhold lease app --end; sandhold suspend app")

	t.Log("With a short idleAfter, it wakes for a request and then sleeps again.")
	s.edit("sandboxes.yaml", "idleAfter: 15m", "idleAfter: 2s")
	s.visit("/", "", http.StatusOK)
	s.awaitSleep()

	t.Log("A wake that takes too long, a token that is turned away and a sandhold that is down each give 503.")
	proxy.Stop()
	s.edit(config, "timeout=30s", "timeout=100ms")
	s.serve(runProxy, "127.0.0.1:8080")
	wantIn(t, s.visit("/", "a body", http.StatusServiceUnavailable), "Retry-After: 5", "Try again")
	s.run("sandhold token revoke " + s.proxy)
	s.visit("/", "", http.StatusServiceUnavailable)
	watch.Stop()
	s.visit("/", "", http.StatusServiceUnavailable)
}

func TestAProxyWakesAContainer(t *testing.T) {
	if !rig.Chosen(schema.Docker) {
		t.Skip("ENGINE does not list docker")
	}
	for example, config := range map[string]string{"nginx": "nginx.conf", "caddy": "Caddyfile"} {
		t.Run(example, func(t *testing.T) {
			s := newSite(t, example, containerrig.Docker(t))
			s.run(s.blocks[setUpDocker])
			t.Cleanup(func() {
				_, _ = rig.Command(s.engine.Env(), "", "docker", "compose", "--project-directory", s.dir, "down", "--timeout", "0")
			})
			s.tour(config)
		})
	}
}

func TestNginxWakesAPod(t *testing.T) {
	if !rig.Chosen(schema.Kubernetes) {
		t.Skip("ENGINE does not list kubernetes")
	}
	engine := kuberig.Boot(t)
	engine.RouteServices(t)
	s := newSite(t, "nginx", engine)
	s.edit("kubernetes/manifests.yaml", "busybox:1.37", kuberig.Image)
	s.run(fmt.Sprintf("export KUBECONFIG=%q\n%s", s.env["RIG_ADMIN_KUBECONFIG"], s.blocks[setUpKubernetes]))
	s.tour("nginx.conf")
}
