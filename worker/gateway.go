package worker

import (
	"fmt"

	"golang.org/x/net/http/httpproxy"

	"github.com/respawn/respawn/internal/gatewayapi"
)

// gatewayConfig has the gateway trust what this worker does, and go through its proxy.
func gatewayConfig() (gatewayapi.Config, error) {
	roots, err := gatewayapi.SystemRoots()
	if err != nil {
		return gatewayapi.Config{}, fmt.Errorf("the worker's SSL_CERT_FILE: %w", err)
	}
	proxies := httpproxy.FromEnvironment()
	return gatewayapi.Config{
		Roots:      roots,
		HTTPProxy:  proxies.HTTPProxy,
		HTTPSProxy: proxies.HTTPSProxy,
		NoProxy:    proxies.NoProxy,
	}, nil
}
