package apitls

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"

	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
)

// Certificate is the one that a worker serves. Its files are read for each connection, so a renewal needs no restart.
type Certificate struct {
	certFile, keyFile string
	home              home.Dir
	log               *slog.Logger

	mu              sync.Mutex
	certPEM, keyPEM []byte
	current         *tls.Certificate
	// fingerprints has those of the earlier certificates too, for a handshake that a renewal overtakes.
	fingerprints []string
	// lastWarning keeps files that stay broken from filling the log.
	lastWarning string
}

// LoadCertificate reads a certificate and its key, and notes it in the home for [TrustHome].
func LoadCertificate(certFile, keyFile string, dir home.Dir, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, home: dir, log: log}
	if err := c.reload(); err != nil {
		return nil, err
	}
	return c, nil
}

// Listen serves HTTP/1.1 alone. With a connection each, a stream that is not read or a replica that has died holds up
// no other request, just as without TLS.
func (c *Certificate) Listen(inner net.Listener) net.Listener {
	return tls.NewListener(inner, &tls.Config{
		NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			certificate, _ := c.newest() // It has been logged, and the last good one serves.
			return certificate, nil
		},
	})
}

// Leaf returns the certificate that is served, and why it is not the one in the files, if it is not.
func (c *Certificate) Leaf() (*x509.Certificate, error) {
	certificate, err := c.newest()
	return certificate.Leaf, err
}

// newest returns the last good certificate even with an error, as when a renewal has written one file of the two.
func (c *Certificate) newest() (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.reload()
	if err != nil && err.Error() != c.lastWarning {
		c.lastWarning = err.Error()
		c.log.Warn("the API keeps its earlier certificate", "error", err)
	}
	return c.current, err
}

func (c *Certificate) reload() error {
	certPEM, err := readPEM(c.certFile)
	if err != nil {
		return sandbox.CodeInvalid.Errorf("--tls-cert: %v", err)
	}
	keyPEM, err := readPEM(c.keyFile)
	if err != nil {
		return sandbox.CodeInvalid.Errorf("--tls-key: %v", err)
	}
	if c.current != nil && bytes.Equal(certPEM, c.certPEM) && bytes.Equal(keyPEM, c.keyPEM) {
		return nil
	}
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return sandbox.CodeInvalid.Errorf("--tls-cert %s and --tls-key %s are not a certificate and its key, "+
			"in PEM and with no passphrase: %v", c.certFile, c.keyFile, err)
	}

	fingerprints := append([]string{fingerprint(certificate.Leaf.Raw)}, c.fingerprints...)
	if err := c.home.Write(home.FingerprintsFile, strings.Join(fingerprints, "\n")); err != nil {
		return fmt.Errorf("noting the certificate for this machine's clients: %w", err)
	}
	c.certPEM, c.keyPEM = certPEM, keyPEM
	c.current = &certificate
	c.fingerprints = fingerprints
	c.lastWarning = ""
	c.log.Info("the API has a certificate", "file", c.certFile, "expires", certificate.Leaf.NotAfter)
	return nil
}
