package docker

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"path/filepath"

	"github.com/docker/go-connections/tlsconfig"
)

// loadTLS returns settings that read the folder again for each connection, so that a
// watcher picks up certificates that have been rotated.
func loadTLS(dir, host string, verify bool) (*tls.Config, error) {
	settings, err := readTLS(dir)
	if err != nil {
		return nil, err
	}
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		now, err := readTLS(dir)
		if err != nil || len(now.Certificates) == 0 {
			return new(tls.Certificate), err
		}
		return &now.Certificates[0], nil
	}
	// Go's built-in check would keep using the first ca.pem, so verifyEngine replaces that check.
	settings.InsecureSkipVerify = true
	if verify {
		settings.VerifyConnection = func(connection tls.ConnectionState) error { return verifyEngine(dir, host, connection) }
	}
	return settings, nil
}

func verifyEngine(dir, host string, connection tls.ConnectionState) error {
	now, err := readTLS(dir)
	if err != nil {
		return err
	}
	chain := connection.PeerCertificates // crypto/tls says that a client always has one.
	options := x509.VerifyOptions{DNSName: host, Roots: now.RootCAs, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// readTLS reads those of ca.pem, cert.pem and key.pem that the folder has.
func readTLS(dir string) (*tls.Config, error) {
	settings, err := tlsconfig.Client(tlsconfig.Options{
		CAFile:             present(filepath.Join(dir, "ca.pem")),
		CertFile:           present(filepath.Join(dir, "cert.pem")),
		KeyFile:            present(filepath.Join(dir, "key.pem")),
		ExclusiveRootPools: true,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot use the TLS certificates in %s: %w", dir, err)
	}
	return settings, nil
}
