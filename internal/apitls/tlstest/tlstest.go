// Package tlstest is a private authority for tests of the API's TLS. No program links it.
package tlstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Authority issues certificates.
type Authority struct {
	// File has its own certificate.
	File string

	t           *testing.T
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// Pair is the files of a certificate and its key.
type Pair struct{ Cert, Key string }

// NewAuthority returns one that no system trusts.
func NewAuthority(t *testing.T) *Authority {
	t.Helper()
	a := &Authority{File: filepath.Join(t.TempDir(), "ca.pem"), t: t, key: newKey(t)}
	a.certificate = &x509.Certificate{
		Subject:               pkix.Name{CommonName: "respawn's tests"},
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	a.sign(a.File, a.certificate, a.key)
	return a
}

// Issue writes a certificate for a host's name, which is good for a year.
func (a *Authority) Issue(name string) Pair { return a.IssueUntil(name, time.Now().AddDate(1, 0, 0)) }

// IssueUntil is [Authority.Issue] with another expiry, which may be past.
func (a *Authority) IssueUntil(name string, expiry time.Time) Pair {
	a.t.Helper()
	dir := a.t.TempDir()
	pair := Pair{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	key := newKey(a.t)
	a.sign(pair.Cert, &x509.Certificate{DNSNames: []string{name}, NotAfter: expiry}, key)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(a.t, err)
	writePEM(a.t, pair.Key, "PRIVATE KEY", encodedKey)
	return pair
}

func (a *Authority) sign(path string, template *x509.Certificate, key *ecdsa.PrivateKey) {
	certificate, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	require.NoError(a.t, err)
	writePEM(a.t, path, "CERTIFICATE", certificate)
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func writePEM(t *testing.T, path, kind string, content []byte) {
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
}
