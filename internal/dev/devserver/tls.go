package devserver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"time"

	"go.temporal.io/server/common/config"
)

// internodeTLS keeps other local programs off the ports between Temporal's services, which take no
// token. Its certificate lives in this process's memory alone.
func internodeTLS() (config.GroupTLS, error) {
	const name = "respawn"
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return config.GroupTLS{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		DNSNames:              []string{name},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Now().AddDate(100, 0, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return config.GroupTLS{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return config.GroupTLS{}, err
	}

	// The one certificate is the server's, the client's, and the authority that both trust.
	certificate := base64PEM("CERTIFICATE", certificateDER)
	return config.GroupTLS{
		Server: config.ServerTLS{
			CertData:          certificate,
			KeyData:           base64PEM("PRIVATE KEY", keyDER),
			ClientCAData:      []string{certificate},
			RequireClientAuth: true,
		},
		Client: config.ClientTLS{ServerName: name, RootCAData: []string{certificate}},
	}, nil
}

// base64PEM encodes a certificate or a key as Temporal's settings take it.
func base64PEM(blockType string, der []byte) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}))
}
