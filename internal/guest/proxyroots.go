package guest

import (
	"encoding/pem"
	"os"
	"slices"

	"github.com/respawn/respawn/internal/gatewayapi"
)

// rootsFile has every certificate authority that a sandbox behind the gateway trusts. It is in the run folder, so that
// no checkpoint, install or fork takes the sandbox's own along.
const rootsFile = "roots.pem"

// writeRoots adds the image's authorities to those given, since most programs read one file in the place of all others.
func (s *server) writeRoots(given []byte) error {
	// An image that names a file which it lacks is no worse off than without the gateway.
	ofImage, _ := gatewayapi.SystemRoots()
	ofNode, _ := os.ReadFile(os.Getenv("NODE_EXTRA_CA_CERTS"))
	return s.account.writeFile(s.runDir, rootsFile, distinctCertificates(given, ofImage, ofNode), 0o644)
}

// distinctCertificates saves each program that starts TLS from parsing the usual ones twice.
func distinctCertificates(bundles ...[]byte) []byte {
	var distinct [][]byte
	seen := map[string]bool{}
	for _, bundle := range bundles {
		for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				distinct = append(distinct, pem.EncodeToMemory(block))
			}
		}
	}
	return slices.Concat(distinct...)
}
