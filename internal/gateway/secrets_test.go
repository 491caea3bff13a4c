package gateway

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/duplex"
	"github.com/respawn/respawn/internal/gatewayapi"
)

func (r *rig) requireKeyUnseen() {
	r.Helper()
	for _, request := range r.served() {
		dump, err := httputil.DumpRequest(request, false)
		require.NoError(r, err)
		require.NotContains(r, string(dump), realKey)
	}
}

func TestAPlaceholderBecomesItsSecretInAuthenticationHeadersAlone(t *testing.T) {
	g := newRig(t).sandbox("web")
	placeholder := g.bind("api.example.com")
	address := g.https("api.example.com")

	g.get(address+"/a%2Fb?key="+placeholder+";x", "X-Api-Key", placeholder, "Authorization", "Bearer "+placeholder,
		"User-Agent", placeholder)
	got := g.lastRequest()
	require.Equal(t, realKey, got.Header.Get("X-Api-Key"))
	require.Equal(t, "Bearer "+realKey, got.Header.Get("Authorization"))
	require.Equal(t, placeholder, got.UserAgent())
	require.Equal(t, "/a%2Fb?key="+placeholder+";x", got.RequestURI)
	require.Empty(t, got.Header.Get("X-Forwarded-For"))

	g.get(strings.Replace(address, "//", "//x-access-token:"+placeholder+"@", 1))
	_, password, _ := g.lastRequest().BasicAuth()
	require.Equal(t, realKey, password)
}

func TestAPlaceholderIsWorthNothingAtAnotherHostOrInAnotherSandbox(t *testing.T) {
	r := newRig(t)
	web, other := r.sandbox("web", "docs.example.com"), r.sandbox("other")
	placeholder := web.bind("api.example.com")
	web.Allow = append(web.Allow, r.rules("git.example.com")...)
	web.Secrets = append(web.Secrets, gatewayapi.Secret{Name: "GIT", Value: "token", Hosts: r.rules("git.example.com")})
	web.admit()
	other.bind("api.example.com")

	require.Equal(t, "200 served", web.get(r.https("docs.example.com"), "X-Api-Key", placeholder))
	require.Equal(t, "200 served", web.get(r.https("git.example.com"), "X-Api-Key", placeholder))
	require.Equal(t, "200 served", other.get(r.https("api.example.com"), "X-Api-Key", placeholder))
	r.requireKeyUnseen()

	conn := tls.Client(web.tunnel("api.example.com"+portOf(r.secure)), other.tlsConfig("api.example.com"))
	require.ErrorContains(t, conn.HandshakeContext(t.Context()), "unknown authority")
}

func TestARequestForAnotherHostThanItsTunnelsGetsNoSecret(t *testing.T) {
	g := newRig(t).sandbox("web", "docs.example.com")
	placeholder := g.bind("api.example.com")
	tunnel := "api.example.com" + portOf(g.secure)
	for _, start := range []string{
		"GET / HTTP/1.1\r\nHost: docs.example.com",
		"GET / HTTP/1.1\r\nHost: api.example.com:1",
		"GET https://evil.test/ HTTP/1.1\r\nHost: " + tunnel,
		"GET https:https://evil.test/ HTTP/1.1\r\nHost: " + tunnel,
		"TRACE / HTTP/1.1\r\nHost: " + tunnel,
	} {
		conn := tls.Client(g.tunnel(tunnel), g.tlsConfig("api.example.com"))
		fmt.Fprintf(conn, "%s\r\nX-Api-Key: %s\r\n\r\n", start, placeholder)
		status, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err)
		require.Contains(t, status, "HTTP/1.1 40", start)
	}
	require.Empty(t, g.served())
	require.Equal(t,
		[]string{"docs.example.com other_host", "api.example.com other_host", "evil.test other_host"}, g.record())
}

func TestAHostThatCannotBeVerifiedGetsNoSecret(t *testing.T) {
	g := newRig(t).sandbox("web")
	placeholder := g.bind("api.impostor.test")
	answer := g.get(g.https("api.impostor.test"), "X-Api-Key", placeholder)
	require.Contains(t, answer, "502 respawn gateway: api.impostor.test")
	require.Contains(t, answer, "certificate is valid for")
	require.Empty(t, g.served())
}

func TestASecretGoesUnencryptedOnlyWhereItsHostIsWrittenSo(t *testing.T) {
	g := newRig(t).sandbox("web")
	placeholder := g.bind("api.example.com")
	address := g.http("api.example.com")
	require.Contains(t, g.get(address, "X-Api-Key", placeholder), "403 respawn gateway: KEY goes to")
	inTunnel := func() {
		conn := g.tunnel(strings.TrimPrefix(address, "http://"))
		fmt.Fprintf(conn, "GET / HTTP/1.0\r\nHost: api.example.com\r\nX-Api-Key: %s\r\n\r\n", placeholder)
		answer, _ := io.ReadAll(conn)
		require.Contains(t, string(answer), "served")
	}
	inTunnel()
	g.requireKeyUnseen()

	g.bind(address)
	g.get(address, "X-Api-Key", placeholder)
	require.Equal(t, realKey, g.lastRequest().Header.Get("X-Api-Key"))
	inTunnel()
	require.Equal(t, realKey, g.lastRequest().Header.Get("X-Api-Key"))
}

// echoLines sends each line back before it reads the next, so that it stalls behind any buffer.
func echoLines(from io.Reader, to io.Writer, flush func() error) {
	for lines := bufio.NewScanner(from); flush() == nil && lines.Scan(); {
		fmt.Fprintln(to, lines.Text())
	}
}

func requireEchoes(t *testing.T, to io.Writer, from io.Reader) {
	t.Helper()
	lines := bufio.NewScanner(from)
	for _, line := range []string{"one", "two"} {
		fmt.Fprintln(to, line)
		require.True(t, lines.Scan())
		require.Equal(t, line, lines.Text())
	}
}

func TestStreamsPassUnbufferedBothWays(t *testing.T) {
	g := newRig(t).sandbox("web")
	g.bind("api.example.com")
	g.routes.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(w)
		_ = controller.EnableFullDuplex()
		echoLines(r.Body, w, controller.Flush)
	})
	body, sending := io.Pipe()
	defer sending.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.https("api.example.com")+"/stream", body)
	require.NoError(t, err)
	response, err := g.client().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	requireEchoes(t, sending, response.Body)
}

func TestAWebSocketGetsItsSecretAndPasses(t *testing.T) {
	g := newRig(t).sandbox("web")
	placeholder := g.bind("api.example.com")
	g.routes.HandleFunc("/socket", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffer, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(buffer, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		echoLines(buffer, buffer, buffer.Flush)
	})
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, g.https("api.example.com")+"/socket", nil)
	require.NoError(t, err)
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "X-Api-Key": {placeholder}}
	response, err := g.client().Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, http.StatusSwitchingProtocols, response.StatusCode)
	socket, _ := response.Body.(io.ReadWriter)
	requireEchoes(t, socket, socket)
	require.Equal(t, realKey, g.lastRequest().Header.Get("X-Api-Key"))
}

func TestAnUpstreamProxyIsAskedByNameAndOnlyForWhatIsAllowed(t *testing.T) {
	g := newRig(t).sandbox("web", "*.example.com")
	placeholder := g.bind("unknown-api.example.com")
	asked := make(chan string, 10)
	upstream := g.listen(func(conn net.Conn) {
		defer conn.Close()
		request, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		asked <- request.Method + " " + request.URL.Hostname() + " " + request.Header.Get("Proxy-Authorization")
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if request.Method == http.MethodConnect {
			server, _ := new(net.Dialer).DialContext(t.Context(), "tcp", g.secure.Listener.Addr().String())
			duplex.Join(conn, conn, server)
		}
	})
	proxy := "http://me:pw@" + upstream
	g.configure(gatewayapi.Config{HTTPProxy: proxy, HTTPSProxy: proxy, NoProxy: "direct.example.com"})

	require.Equal(t, "200 served", g.get(g.https("direct.example.com")))
	require.Equal(t, "200 served", g.get(g.https("unknown.example.com")))
	require.Equal(t, "CONNECT unknown.example.com Basic bWU6cHc=", <-asked)
	require.Equal(t, "200 ", g.get(g.http("unknown.example.com")))
	require.Equal(t, "GET unknown.example.com Basic bWU6cHc=", <-asked)
	g.get(g.https("unknown-api.example.com"), "X-Api-Key", placeholder)
	require.Equal(t, "CONNECT unknown-api.example.com Basic bWU6cHc=", <-asked)
	require.Equal(t, realKey, g.lastRequest().Header.Get("X-Api-Key"))

	g.Private = nil
	g.admit()
	for _, refused := range []string{g.https("private.example.com"), g.http("private.example.com"), g.http("evil.test")} {
		require.Contains(t, g.get(refused), "To allow it")
	}
	require.Empty(t, asked)
}
