package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/respawn/respawn/internal/duplex"
	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

const realKey = "the-real-key"

// rig is a gateway, and servers on loopback for it to reach. To it every name is at 127.0.0.1.
type rig struct {
	*testing.T
	gateway *Gateway
	address string
	// secure has a certificate for example.com and the names under it.
	secure, plain *httptest.Server
	routes        *http.ServeMux

	mu       sync.Mutex
	requests []*http.Request
	lookups  []string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, gateway: New(), routes: http.NewServeMux()}
	r.gateway.resolver = &net.Resolver{PreferGo: true, Dial: r.dialDNS}
	r.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") })
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, request.Clone(request.Context())) // the server goes on using its own
		r.mu.Unlock()
		r.routes.ServeHTTP(w, request)
	})
	r.secure = httptest.NewUnstartedServer(handler)
	r.secure.Config.ErrorLog = quiet
	r.secure.StartTLS()
	t.Cleanup(r.secure.Close)
	r.plain = httptest.NewServer(handler)
	t.Cleanup(r.plain.Close)
	r.configure(gatewayapi.Config{})
	r.address = r.listen(r.gateway.ServeGuest)
	return r
}

func (r *rig) listen(serve func(net.Conn)) string {
	listener, err := new(net.ListenConfig).Listen(r.Context(), "tcp", "127.0.0.1:0")
	require.NoError(r, err)
	r.Cleanup(func() { _ = listener.Close() })
	go duplex.Serve(listener, serve)
	return listener.Addr().String()
}

func (r *rig) configure(config gatewayapi.Config) {
	config.Roots = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.secure.Certificate().Raw})
	_, err := r.gateway.configure(r.Context(), config)
	require.NoError(r, err)
}

// dialDNS answers one question, as a server does over TCP. A name that starts with "unknown" has no address.
func (r *rig) dialDNS(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		var message dnsmessage.Message
		packet := make([]byte, 1500)
		n, err := server.Read(packet)
		if err != nil || message.Unpack(packet[2:n]) != nil {
			return
		}
		question := message.Questions[0]
		r.mu.Lock()
		r.lookups = append(r.lookups, question.Name.String())
		r.mu.Unlock()
		message.Response, message.Authoritative, message.Additionals = true, true, nil
		if question.Type == dnsmessage.TypeA && !strings.HasPrefix(question.Name.String(), "unknown") {
			header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
			message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
		}
		packet, _ = message.Pack()
		_, _ = server.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...))
	}()
	return client, nil
}

func (r *rig) served() []*http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

func (r *rig) lastRequest() *http.Request {
	r.Helper()
	requests := r.served()
	require.NotEmpty(r, requests)
	return requests[len(requests)-1]
}

func portOf(server *httptest.Server) string { return server.URL[strings.LastIndex(server.URL, ":"):] }

// https and http return the URL of a server under a name.
func (r *rig) https(name string) string { return "https://" + name + portOf(r.secure) }
func (r *rig) http(name string) string  { return "http://" + name + portOf(r.plain) }

func (r *rig) rules(texts ...string) []sandbox.HostRule {
	rules, err := sandbox.ParseHostRules(texts)
	require.NoError(r, err)
	return rules
}

// guest is a sandbox's side of a gateway.
type guest struct {
	*rig
	gatewayapi.Admission
}

// sandbox admits one that may reach some hosts, although those are on loopback.
func (r *rig) sandbox(name string, allow ...string) *guest {
	g := &guest{rig: r, Admission: gatewayapi.Admission{
		SandboxID: name,
		Sandbox:   name,
		Identity:  gatewayapi.Identity("key of " + name),
		Allow:     r.rules(allow...),
		Private:   r.rules("127.0.0.1"),
	}}
	g.admit()
	return g
}

func (g *guest) admit() {
	_, err := g.gateway.admit(g.Context(), g.Admission)
	require.NoError(g, err)
}

// bind gives the sandbox the secret KEY for some hosts, and returns its placeholder.
func (g *guest) bind(hosts ...string) string {
	g.Allow = append(g.rules(hosts...), g.Allow...)
	g.Secrets = []gatewayapi.Secret{{Name: "KEY", Value: realKey, Hosts: g.rules(hosts...)}}
	g.admit()
	return g.Identity.Placeholder("KEY")
}

func (g *guest) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", g.address)
	if err != nil {
		return nil, err
	}
	g.Cleanup(func() { _ = conn.Close() })
	credential := g.Identity.Credential()
	return conn, gatewayapi.Greet(conn, credential[:])
}

func (g *guest) tlsConfig(serverName string) *tls.Config {
	authority, err := g.Identity.Authority()
	require.NoError(g, err)
	roots := x509.NewCertPool()
	roots.AddCert(authority.Leaf)
	roots.AddCert(g.secure.Certificate())
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

func (g *guest) client() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy"}),
		DialContext:     g.dial,
		TLSClientConfig: g.tlsConfig(""),
	}}
}

// get returns the status and the body, or the error. The header is given as names and values in turn.
func (g *guest) get(address string, header ...string) string {
	request, err := http.NewRequestWithContext(g.Context(), http.MethodGet, address, nil)
	require.NoError(g, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := g.client().Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(g, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// tunnel returns a connection on which a CONNECT has succeeded.
func (g *guest) tunnel(hostPort string) duplex.Buffered {
	conn, err := g.dial(g.Context(), "", "")
	require.NoError(g, err)
	to, _ := parseDestination(hostPort, 0)
	tunnel := duplex.Buffered{Conn: conn, Reader: bufio.NewReader(conn)}
	require.NoError(g, askForTunnel(tunnel, to, nil))
	return tunnel
}

// record has a line for each connection: its host, and its rule or why it was refused.
func (g *guest) record() []string {
	var lines []string
	for _, c := range g.gateway.byID[g.SandboxID].record.all() {
		if c.Allowed {
			lines = append(lines, c.Host+" by "+c.Rule)
		} else {
			lines = append(lines, c.Host+" "+string(c.Reason))
		}
	}
	return lines
}

// worker returns a worker's connection to the gateway.
func (r *rig) worker() *guestapi.Client {
	conn, err := new(net.Dialer).DialContext(r.Context(), "tcp", r.listen(r.gateway.ServeWorker))
	require.NoError(r, err)
	client, err := guestapi.NewClient(conn)
	require.NoError(r, err)
	r.Cleanup(func() { _ = client.Close() })
	return client
}
