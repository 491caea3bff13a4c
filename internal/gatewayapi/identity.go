package gatewayapi

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"time"
)

// Identity is the key from which a sandbox's credential, placeholders and certificate authority are derived. So they
// stay good when a gateway is replaced, and are worth nothing in another sandbox. The sandbox never has it.
type Identity []byte

func (id Identity) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, id)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Credential tells the gateway which sandbox a connection is from.
func (id Identity) Credential() Credential { return Credential(id.derive("credential")) }

// Placeholder returns what the sandbox has in the place of a secret.
func (id Identity) Placeholder(secret string) string {
	return "respawn-placeholder-" + hex.EncodeToString(id.derive("placeholder of " + secret)[:16])
}

// Authority returns the certificate authority that only this sandbox trusts. Each call signs it anew, with the same
// name and key, so what one of them has signed is good for all.
func (id Identity) Authority() (tls.Certificate, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), id.derive("authority"))
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("respawn gateway %.4x", id.derive("authority's name"))},
		NotBefore:             time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	certificate, err := x509.ParseCertificate(signed)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: certificate}, err
}
