package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// forward passes a request on to its host, with secrets in the place of their placeholders. It follows no redirect, and
// holds nothing back, so streams and WebSockets pass as they come.
func (c *client) forward(w http.ResponseWriter, r *http.Request, to destination, isTLS bool) {
	if r.Method == http.MethodTrace || r.Method == http.MethodConnect {
		// The answer to a TRACE is the request, with its secret.
		failWith(w, http.StatusMethodNotAllowed, r.Method+" is not passed on")
		return
	}
	if r.URL.Opaque != "" {
		// net/http would send it as it stands, and it may be another host's whole URL.
		failWith(w, http.StatusBadRequest, "the request's target is not a path")
		return
	}
	transport, err := c.prepare(r, to, isTLS)
	if err != nil {
		fail(w, to, err)
		return
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 supports it.
	w.Header()["Content-Type"] = nil                     // Otherwise net/http would guess one where the host gives none.
	forwarder := httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme = scheme(isTLS)
			request.Out.URL.Host = to.String()
			request.Out.URL.RawQuery = request.In.URL.RawQuery // It has dropped what it could not parse.
		},
		Transport:     transport,
		FlushInterval: -1,
		BufferPool:    copyBuffers{},
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, to, err) },
	}
	forwarder.ServeHTTP(w, r)
}

// prepare checks a request, gives it its secrets, and returns the transport that is to carry it.
func (c *client) prepare(r *http.Request, to destination, isTLS bool) (*http.Transport, error) {
	if err := c.checkAllowed(to); err != nil {
		return nil, err
	}
	if refused := c.policy().injectSecrets(r.Header, to, isTLS); refused != nil {
		return nil, c.recordRefusal(refused)
	}
	// An upstream proxy is asked for plain HTTP by its URL, since many allow no tunnel to port 80.
	upstream, err := c.outside.proxyFor(to, isTLS)
	if err != nil || upstream == nil || isTLS {
		return c.direct, err
	}
	return c.proxied, c.checkForUpstream(r.Context(), to)
}

func scheme(isTLS bool) string {
	if isTLS {
		return "https"
	}
	return "http"
}

// newTransports returns the transport that checks what it connects to, and the one for plain HTTP through an upstream
// proxy.
func (c *client) newTransports() (direct, proxied *http.Transport) {
	proxied = &http.Transport{
		Proxy:                  func(r *http.Request) (*url.URL, error) { return c.outside.proxy(r.URL) },
		TLSClientConfig:        &tls.Config{RootCAs: c.outside.roots},
		TLSHandshakeTimeout:    dialTimeout,
		DisableCompression:     true,
		MaxIdleConns:           2,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
	}
	direct = proxied.Clone()
	direct.Proxy = nil
	direct.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		to, _ := parseDestination(address, 0) // forward has made it of a destination.
		return c.dialDirect(ctx, to)
	}
	direct.DialTLSContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		to, _ := parseDestination(address, 0)
		return c.dialTLS(ctx, to)
	}
	return direct, proxied
}

// copyBuffers is an [httputil.BufferPool].
type copyBuffers struct{}

const copyBufferSize = 64 << 10

var copyBufferPool = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

func (copyBuffers) Get() []byte {
	buffer, _ := copyBufferPool.Get().(*[copyBufferSize]byte)
	return buffer[:]
}

func (copyBuffers) Put(buffer []byte) { copyBufferPool.Put((*[copyBufferSize]byte)(buffer)) }
