package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"

	"github.com/respawn/respawn/internal/duplex"
	"github.com/respawn/respawn/internal/gatewayapi"
)

// outside is how the gateway reaches other hosts: whom it trusts, and which upstream proxy it goes through.
type outside struct {
	roots *x509.CertPool
	proxy func(*url.URL) (*url.URL, error)
}

func newOutside(config gatewayapi.Config) *outside {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.Roots)
	proxies := httpproxy.Config{HTTPProxy: config.HTTPProxy, HTTPSProxy: config.HTTPSProxy, NoProxy: config.NoProxy}
	return &outside{roots: roots, proxy: proxies.ProxyFunc()}
}

// proxyFor returns nil for a destination that is connected to directly.
func (o *outside) proxyFor(to destination, isTLS bool) (*url.URL, error) {
	upstream, err := o.proxy(&url.URL{Scheme: scheme(isTLS), Host: to.String()})
	if upstream != nil && upstream.Scheme != "http" && upstream.Scheme != "https" {
		return nil, errors.New("the worker's proxy is not an http:// or https:// one")
	}
	return upstream, err
}

// dialThrough has an upstream proxy open a tunnel.
func (o *outside) dialThrough(ctx context.Context, upstream *url.URL, to destination) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	isTLS := upstream.Scheme == "https"
	address, _ := parseDestination(upstream.Host, defaultPort(isTLS)) // The dial refuses one that is not valid.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err == nil && isTLS {
		conn, err = o.startTLS(ctx, conn, address.host)
	}
	if err != nil {
		return nil, fmt.Errorf("the worker's proxy: %w", err)
	}

	defer closeWith(ctx, conn)()
	tunnel := duplex.Buffered{Conn: conn, Reader: bufio.NewReader(conn)}
	if err := askForTunnel(tunnel, to, upstream.User); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the worker's proxy: %w", err)
	}
	return tunnel, nil
}

func askForTunnel(conn duplex.Buffered, to destination, login *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: to.String()}, Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		encoded := base64.StdEncoding.EncodeToString([]byte(login.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+encoded)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(conn.Reader, request) //nolint:bodyclose // Its body is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %.200s", response.Status)
	}
	return nil
}

func (o *outside) startTLS(ctx context.Context, conn net.Conn, host string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	secured := tls.Client(conn, &tls.Config{ServerName: host, RootCAs: o.roots})
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}
