package gatewayapi

import (
	"os"
)

// bundlePaths are where systems keep their certificate authorities in one file.
var bundlePaths = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Alpine, Arch
	"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, RHEL
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",                  // macOS
}

// SystemRoots returns, in PEM, the authorities of SSL_CERT_FILE and of the system that this program runs on. They have
// to be sent elsewhere, and crypto/x509 does not list those that it has found.
func SystemRoots() ([]byte, error) {
	var roots []byte
	for _, path := range bundlePaths {
		if bundle, err := os.ReadFile(path); err == nil {
			roots = bundle
			break
		}
	}
	path := os.Getenv("SSL_CERT_FILE")
	if path == "" {
		return roots, nil
	}
	added, err := os.ReadFile(path)
	return append(append(roots, '\n'), added...), err
}
