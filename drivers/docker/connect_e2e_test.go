//go:build e2e

package docker_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/docker"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

func TestMain(m *testing.M) { rig.Main(m, schema.Docker, docker.RunGuard) }

func TestEveryWayOfConnectingReachesTheEngine(t *testing.T) {
	e := containerrig.Docker(t)
	id := e.Client(t, "create", "--name", "box", containerrig.Image)
	certs, strangers := certificates(t), certificates(t)
	tcp := listenWithTLS(t, e, certs)
	ssh := e.SSH(t)

	e.Client(t, "context", "create", "remote", "--docker", "host="+ssh)
	e.Client(t, "context", "create", "secure", "--docker", fmt.Sprintf("host=%s,ca=%[2]s/ca.pem,cert=%[2]s/cert.pem,key=%[2]s/key.pem", tcp, certs))
	contexts := "DOCKER_CONFIG=" + rig.Lookup(e.Env())("DOCKER_CONFIG")
	_, err := rig.Command([]string{contexts}, "", "docker", "context", "use", "secure")
	rig.Must(t, err)

	for name, c := range map[string]struct {
		target  schema.Target
		env     []string
		failure string
	}{
		"TLS":                    {env: []string{"DOCKER_HOST=" + tcp, "DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH=" + certs}},
		"ssh":                    {env: []string{"DOCKER_HOST=" + ssh}},
		"the current context":    {env: []string{contexts}},
		"DOCKER_CONTEXT":         {env: []string{contexts, "DOCKER_CONTEXT=remote"}},
		"the target's context":   {target: schema.Target{Context: "secure"}, env: []string{contexts}},
		"a context's host alone": {target: schema.Target{Host: tcp}, env: []string{contexts}},
		"another authority": {
			env: []string{"DOCKER_HOST=" + tcp, "DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH=" + strangers}, failure: "unknown authority",
		},
		"no TLS":              {env: []string{"DOCKER_HOST=" + tcp}, failure: "HTTPS"},
		"ssh to a bad socket": {env: []string{"DOCKER_HOST=" + ssh + ".absent"}, failure: ".absent"},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := docker.Open(c.target, rig.Lookup(append(c.env, "HOME="+t.TempDir())))
			rig.Must(t, err)
			defer d.Close()
			sb, err := d.Inspect(t.Context(), drivers.Ref{Name: "box"})
			if c.failure == "" && sb.NativeID != id || c.failure != "" && !strings.Contains(fmt.Sprint(err), c.failure) {
				t.Errorf("Inspect gives %+v, %v", sb.Ref, err)
			}
		})
	}
}

// listenWithTLS restarts the daemon with a port that demands a client certificate.
func listenWithTLS(t *testing.T, e *containerrig.Engine, certs string) (host string) {
	free := httptest.NewServer(nil)
	free.Close()
	host = "tcp://" + free.Listener.Addr().String()
	editConfig(t, e, func(config map[string]any) {
		config["hosts"] = []string{"unix://" + e.Socket, host}
		config["tlsverify"], config["tlscacert"] = true, certs+"/ca.pem"
		config["tlscert"], config["tlskey"] = certs+"/cert.pem", certs+"/key.pem"
	})
	e.Down(t)
	e.Up(t)
	return host
}

func configPath(e *containerrig.Engine) string { return filepath.Join(e.Dir, "etc/daemon.json") }

func readConfig(t *testing.T, e *containerrig.Engine) string {
	t.Helper()
	text, err := os.ReadFile(configPath(e))
	rig.Must(t, err)
	return string(text)
}

func editConfig(t *testing.T, e *containerrig.Engine, edit func(map[string]any)) {
	t.Helper()
	var config map[string]any
	rig.Must(t, json.Unmarshal([]byte(readConfig(t, e)), &config))
	edit(config)
	text, err := json.Marshal(config)
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(configPath(e), text, 0o600))
}

// certificates returns a folder with one certificate that is authority, server and client.
func certificates(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{
		IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	template.Subject.CommonName = rand.Text()
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Must(t, err)

	dir := rig.Dir(t)
	public := &pem.Block{Type: "CERTIFICATE", Bytes: cert}
	for name, block := range map[string]*pem.Block{"ca.pem": public, "cert.pem": public, "key.pem": {Type: "PRIVATE KEY", Bytes: secret}} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	return dir
}

func TestAHoldOutlastsComposeRecreatingTheContainer(t *testing.T) {
	t.Parallel()
	e := containerrig.Docker(t)
	s := e.Session(t)
	rig.Must(t, composeUp(e, "first"))
	s.Record("box", schema.Active)
	old := s.Stop("box", 0)

	rig.Must(t, composeUp(e, "second"))
	sb := s.See("box")
	records, err := s.Markers(s.Ctx, sb)
	rig.Must(t, err)
	if holds := ledger.New(records).Binding(sb); sb.NativeID == old.NativeID || len(holds) != 1 {
		t.Errorf("%+v became %+v, with the holds %+v", old.Ref, sb.Ref, holds)
	}
}

// composeUp brings up one container, box, which is recreated when the edition changes.
func composeUp(e *containerrig.Engine, edition string) error {
	file := fmt.Sprintf("services: {agent: {image: %q, container_name: box, network_mode: none, environment: [EDITION=%s]}}",
		containerrig.Image, edition)
	_, err := rig.Command(e.Env(), file, "docker", "compose", "--project-name", "lab", "--file", "-", "up", "--detach")
	return err
}

func TestTheExampleCreatesItsSandboxes(t *testing.T) {
	t.Parallel()
	e := containerrig.Docker(t)
	_, err := rig.Command(append(e.Env(), "IMAGE="+image), "", "docker", "compose", "--file", "../../examples/docker/compose.yaml", "up", "--detach")
	rig.Must(t, err)
	for _, name := range []string{"research-agent", "builder-agent"} {
		e.Session(t).Await(name, schema.Running)
	}
}
