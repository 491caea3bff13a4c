package devserver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"time"

	"go.temporal.io/server/common/config"
)

// privateTLS keeps other local programs off the ports between Temporal's services, which take no
// token. Its certificate lives in this process's memory alone.
func privateTLS() (config.GroupTLS, error) {
	const name = "respawn"
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return config.GroupTLS{}, err
	}
	template := &x509.Certificate{
		DNSNames: []string{name}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = name
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return config.GroupTLS{}, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	encode := func(kind string, der []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	trusted := []string{encode("CERTIFICATE", certificate)}
	return config.GroupTLS{
		Server: config.ServerTLS{CertData: trusted[0], KeyData: encode("PRIVATE KEY", key), ClientCAData: trusted, RequireClientAuth: true},
		Client: config.ClientTLS{ServerName: name, RootCAData: trusted},
	}, err
}
