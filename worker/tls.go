package worker

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/apitls"
	"github.com/respawn/respawn/internal/home"
)

// loadTLS reads the API's certificate, if it has one, and the authorities of the other workers'.
func (w *worker) loadTLS() error {
	trust, err := apitls.TrustFile(w.CAFile)
	if err != nil {
		return err
	}
	w.peers = apitls.Transport{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     trust,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     time.Minute,
	}}

	dir := home.Dir(w.Home)
	if w.TLSCert == "" {
		return dir.Remove(home.FingerprintsFile)
	}
	w.certificate, err = apitls.LoadCertificate(w.TLSCert, w.TLSKey, dir, w.Logger)
	return err
}

func (c Config) scheme() string {
	if c.TLSCert == "" {
		return "http"
	}
	return "https"
}

// tlsProbes returns none for an API with no TLS. A client on this machine takes even an expired certificate, so it is
// the probe that tells of one.
func (w *worker) tlsProbes() []probe {
	if w.certificate == nil {
		return nil
	}
	return []probe{{"tls", w.checkCertificate}}
}

func (w *worker) checkCertificate(context.Context) (string, error) {
	leaf, err := w.certificate.Leaf()
	if err != nil {
		return "", fmt.Errorf("the API keeps its earlier certificate: %w", err)
	}
	expiry := leaf.NotAfter.Format(time.DateOnly)
	if time.Now().After(leaf.NotAfter) {
		return "", fmt.Errorf("the certificate expired on %s; put a renewed one in %s", expiry, w.TLSCert)
	}
	detail := fmt.Sprintf("for %s, until %s", strings.Join(namesOf(leaf), ", "), expiry)
	if advertised, err := url.Parse(w.fleet.URL); err == nil && leaf.VerifyHostname(advertised.Hostname()) != nil {
		detail += fmt.Sprintf("; other workers would refuse it at %s, so with several, set --advertise", advertised)
	}
	return detail, nil
}

func namesOf(certificate *x509.Certificate) []string {
	names := slices.Clone(certificate.DNSNames)
	for _, address := range certificate.IPAddresses {
		names = append(names, address.String())
	}
	if len(names) == 0 {
		return []string{"no host, as it has no subjectAltName"}
	}
	return names
}
