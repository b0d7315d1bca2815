package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// machine runs commands in this process, with a state of its own and a fake for docker.
type machine struct {
	*testing.T
	dir    string
	env    []string
	docker *drivertest.Fake
}

func newMachine(t *testing.T, sandboxes ...string) *machine {
	m := &machine{T: t, dir: rig.Dir(t), docker: &drivertest.Fake{}}
	m.env = rig.Env(t, "SANDHOLD_STATE="+filepath.Join(m.dir, "state.db"), "USER=ana")
	for _, name := range sandboxes {
		m.docker.Add(drivers.Sandbox{
			Ref: drivers.Ref{Name: name}, Phase: schema.Running, Images: []string{"agent:1"}, Labels: map[string]string{"name": name},
			Conditions: []schema.Condition{{Type: "Ready", Status: "True"}},
		})
	}
	return m
}

// elsewhere is a machine with no state and no engine, and only this environment.
func (m *machine) elsewhere(env ...string) *machine {
	return &machine{T: m.T, env: append(rig.Env(m, env...), "USER=ana")}
}

func (m *machine) execute(ctx context.Context, stdout, stderr io.Writer, line string) int {
	a := &app{world: world{
		stdin: strings.NewReader(""), stdout: stdout, stderr: stderr, getenv: rig.Lookup(m.env),
		now: func() time.Time { return time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC) },
		open: func(target schema.Target, _ func(string) string) (drivers.Driver, error) {
			if target.Driver == schema.Docker {
				return m.docker, nil
			}
			return &drivertest.Fake{Endpoint: string(target.Driver)}, nil
		},
	}}
	return a.execute(ctx, strings.Fields(line))
}

// printed is all that a command leaves behind.
type printed struct {
	Stdout, Stderr string
	Code           int
}

func (m *machine) run(line string) printed {
	var stdout, stderr strings.Builder
	code := m.execute(m.Context(), &stdout, &stderr, line)
	return printed{stdout.String(), stderr.String(), code}
}

// expect checks a command's exit code, and that it says the words. It returns its stdout.
func (m *machine) expect(code int, line, words string) string {
	m.Helper()
	got := m.run(line)
	if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, words) {
		m.Fatalf("%s: want exit %d and %q, got %+v", line, code, words, got)
	}
	return strings.TrimSpace(got.Stdout)
}

// serve runs a watcher that leaves docker to its callers, and returns where it listens.
func (m *machine) serve(flags string) string {
	m.Helper()
	log, err := os.CreateTemp(m.dir, "log")
	rig.Must(m, err)
	done := make(chan int)
	go func() { done <- m.execute(m.Context(), io.Discard, log, "watch --holds-only --target podman "+flags) }()
	m.Cleanup(func() {
		if code := <-done; log.Close() != nil || code != exitDone {
			m.Errorf("watch exited with %d", code)
		}
	})
	return listeningAt(m, log.Name())
}

// listeningAt waits for a watcher's log to say where its API is.
func listeningAt(t testing.TB, log string) string {
	t.Helper()
	var found []string
	rig.Eventually(t, func() error {
		logged, err := os.ReadFile(log)
		if found = regexp.MustCompile(`serving the API" address=(.*)\n|(?m:^error: .*)`).FindStringSubmatch(string(logged)); found == nil {
			return errors.Join(err, fmt.Errorf("the watcher is not listening: %s", logged))
		}
		return nil
	})
	if found[1] == "" {
		t.Fatal(found[0])
	}
	return found[1]
}

// certify writes a new certificate for loopback, which is its own authority, and its key.
func certify(t *testing.T, path string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	rig.Must(t, errors.Join(certErr, keyErr, os.WriteFile(path, both, 0o600)))
}

func TestWatchDoesNotStartWithAnAPIThatItCannotProtect(t *testing.T) {
	m := newMachine(t)
	m.expect(exitError, "watch --holds-only --target podman --listen 127.0.0.1:0", "run sandhold token create")
	m.expect(exitError, "watch --holds-only --target podman --tokens tokens.json", "needs --listen")
}

func TestTLSIsVerifiedAndItsCertificateRenewedWithoutARestart(t *testing.T) {
	m := newMachine(t, "a")
	pair, stranger := filepath.Join(m.dir, "pair.pem"), filepath.Join(m.dir, "stranger.pem")
	certify(t, pair)
	certify(t, stranger)
	client := m.elsewhere("SANDHOLD_TOKEN=" + m.expect(exitDone, "token create ana --scope read", ""))
	address := m.serve("--listen 127.0.0.1:0 --tls-cert " + pair + " --tls-key " + pair)

	status := "status docker/a --server " + address
	client.expect(exitDone, status+" --server-ca "+pair, "Running")
	client.expect(exitError, status+" --server-ca "+stranger, "certificate")
	client.expect(exitError, status, "no answer")
	certify(t, pair)
	client.expect(exitDone, status+" --server-ca "+pair, "Running")
}

func TestARequestIsJudgedByTheFilesAsTheyAreNow(t *testing.T) {
	m := newMachine(t, "a")
	file, old := filepath.Join(m.dir, "sandboxes.yaml"), time.Now().Add(-time.Hour)
	declare := func(mode string) {
		rig.Must(t, os.WriteFile(file, []byte("sandboxes: {a: {target: docker, mode: "+mode+"}}"), 0o600))
	}
	declare("Running")
	rig.Must(t, os.Chtimes(file, old, old))
	client := m.elsewhere("SANDHOLD_SERVER=unix://" + m.serve("-f "+file+" --listen unix://"+m.dir+"/api.sock"))
	client.expect(exitRefused, "suspend a", "declares it Running")
	declare("Stopped")
	client.expect(exitDone, "suspend a", "Suspended")
	declare("Running")
	client.expect(exitDone, "resume a", "Running")
}
