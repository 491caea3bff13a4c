package guest

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/respawn/respawn/internal/duplex"
	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
)

// A sandbox behind the gateway has no network. Its guest listens on loopback as an HTTP proxy, and passes each
// connection on unread. It checks nothing, since the sandbox could as well speak to the gateway itself.

// offerGateway does nothing for nil.
func (s *server) offerGateway(gateway *guestapi.Gateway) error {
	if gateway == nil {
		return nil
	}
	if err := s.writeRoots(gateway.Roots); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proxyAddress != "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", gateway.Route.Listen)
	if err != nil {
		return fmt.Errorf("offer the gateway: %w", err)
	}
	s.proxyAddress = listener.Addr().String()
	go duplex.Serve(listener, s.passToGateway)
	return nil
}

// gatewayPatience is how long a connection waits for a gateway that is being replaced.
const gatewayPatience = 15 * time.Second

func (s *server) passToGateway(program net.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), gatewayPatience)
	defer cancel()
	for {
		gateway, err := s.dialGateway()
		if err == nil {
			duplex.Join(program, program, gateway)
			return
		}
		if pace.Sleep(ctx, 200*time.Millisecond) != nil {
			gatewayapi.WriteFailure(program, http.StatusServiceUnavailable, "it takes no connection now: "+err.Error())
			duplex.Finish(program)
			return
		}
	}
}

// gatewayDialTimeout leaves time for another try, which may be led to another pod.
const gatewayDialTimeout = 5 * time.Second

func (s *server) dialGateway() (net.Conn, error) {
	s.mu.Lock()
	gateway := s.config.Gateway
	s.mu.Unlock()
	if gateway == nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(context.Background(), gatewayDialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, gateway.Route.Network, gateway.Route.Address)
	if err != nil {
		return nil, err
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := gatewayapi.Greet(conn, gateway.Credential); err != nil {
		return nil, err
	}
	keepOpen()
	return conn, nil
}

// Programs have no one way to be told of a proxy, or of whom to trust.
var (
	proxyVariables = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY",
	}
	rootsVariables = []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT",
		"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
	}
)

// addGatewayVariables overrides any other proxy, which could not be reached. The caller holds mu.
func (s *server) addGatewayVariables(env map[string]string) {
	if s.config.Gateway == nil {
		return
	}
	for _, name := range proxyVariables {
		env[name] = "http://" + s.proxyAddress
	}
	for _, name := range rootsVariables {
		env[name] = filepath.Join(s.runDir, rootsFile)
	}
	const loopback = "localhost,127.0.0.1,::1"
	env["NO_PROXY"] = loopback
	env["no_proxy"] = loopback
	env["NODE_USE_ENV_PROXY"] = "1"
	// Node.js 22 would warn of that at every start, and older ones refuse the option that silences one warning.
	env["NODE_NO_WARNINGS"] = cmp.Or(env["NODE_NO_WARNINGS"], "1")
}
