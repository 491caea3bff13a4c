// Package apitls has both ends of the HTTP API's TLS: the certificate that a worker serves, and the trust of those who
// call it, which are clients and other workers.
package apitls

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
)

// CAFileVariable names a file of authorities to trust, for a client and for a worker alike.
const CAFileVariable = "RESPAWN_CA_FILE"

// readPEM drops a byte order mark, which would hide the file's first block.
func readPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

func fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }
