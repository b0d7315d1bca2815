package docker

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// issue fills dir with a new certificate for loopback, which is also its own authority.
func issue(t *testing.T, dir string) tls.Certificate {
	public, private, keyErr := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, encodeErr := x509.MarshalPKCS8PrivateKey(private)
	rig.Must(t, errors.Join(keyErr, certErr, encodeErr))
	certText := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
	write(t, filepath.Join(dir, "ca.pem"), certText)
	write(t, filepath.Join(dir, "cert.pem"), certText)
	write(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: private}
}

// shakeHands connects to an engine that has this certificate, and demands the same one of its client.
func shakeHands(t *testing.T, settings *tls.Config, engine tls.Certificate) error {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{engine}, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(connection tls.ConnectionState) error {
			if !bytes.Equal(connection.PeerCertificates[0].Raw, engine.Certificate[0]) {
				return errors.New("the client has another certificate")
			}
			return nil
		},
	})
	rig.Must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write([]byte{1})
			_ = conn.Close()
		}
	}()
	conn, err := tls.Dial("tcp", listener.Addr().String(), settings)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestRotatedCertificatesAreUsedAndTheEngineIsStillVerified(t *testing.T) {
	dir := t.TempDir()
	old := issue(t, dir)
	settings, err := loadTLS(dir, "127.0.0.1", true)
	rig.Must(t, err)
	rig.Must(t, shakeHands(t, settings, old))

	rotated := issue(t, dir)
	rig.Must(t, shakeHands(t, settings, rotated))
	if _, refused := errors.AsType[*tls.CertificateVerificationError](shakeHands(t, settings, old)); !refused {
		t.Error("the old authority is still trusted")
	}
	settings, err = loadTLS(dir, "127.0.0.2", true)
	rig.Must(t, err)
	if _, refused := errors.AsType[x509.HostnameError](shakeHands(t, settings, rotated)); !refused {
		t.Error("a certificate for another host is trusted")
	}
}
