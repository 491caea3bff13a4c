package apitls

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
)

// TrustFile trusts the authorities in a PEM file beside the system's. For "" it returns nil, which trusts the system's.
func TrustFile(path string) (*tls.Config, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readPEM(path)
	if err != nil {
		return nil, sandbox.CodeInvalid.Errorf("%s: %v", CAFileVariable, err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("reading the system's authorities: %w", err)
	}
	if !roots.AppendCertsFromPEM(text) {
		return nil, sandbox.CodeInvalid.Errorf(
			"%s: %s has no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----", CAFileVariable, path)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// TrustHome trusts the very certificates that a home's worker has served, whatever their names and their authority.
// So a client on the worker's machine can reach it at a loopback address.
func TrustHome(dir home.Dir) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection takes the place of the usual checks.
		VerifyConnection: func(state tls.ConnectionState) error {
			served, err := dir.Read(home.FingerprintsFile)
			if err != nil {
				return err
			}
			if !slices.Contains(strings.Fields(served), fingerprint(state.PeerCertificates[0].Raw)) {
				return sandbox.CodeDenied.Errorf("what answers at the URL in %s is not that home's worker, as its "+
					"certificate is not in %s; start the worker again, or remove that file if the URL is another's",
					dir.Path(home.URLFile), dir.Path(home.FingerprintsFile))
			}
			return nil
		},
	}
}
