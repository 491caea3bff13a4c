package gateway

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/gatewayapi"
)

func TestAListedHostIsReachedAndIsOnRecordWithItsRule(t *testing.T) {
	g := newRig(t).sandbox("web", "docs.example.com", "*.example.com")
	require.Equal(t, "200 served", g.get(g.https("docs.example.com")))
	require.Equal(t, "200 served", g.get(g.http("CDN.example.com.")))
	require.Equal(t, []string{"docs.example.com by docs.example.com", "cdn.example.com by *.example.com"}, g.record())
}

func TestAHostThatIsNotListedIsNotLookedUpAndItsRefusalNamesTheCommand(t *testing.T) {
	g := newRig(t).sandbox("web", "docs.example.com:443")
	const advice = "is not on this sandbox's allowlist. To allow it: respawn set web --allow "
	require.Equal(t, "403 respawn gateway: evil.test "+advice+"evil.test\n", g.get("https://evil.test/"))
	require.Equal(t, "403 respawn gateway: evil.test "+advice+"evil.test\n", g.get("http://evil.test/"))
	require.Contains(t, g.get(g.https("docs.example.com")), advice+"docs.example.com"+portOf(g.secure))

	require.Equal(t, []string{"evil.test not_listed", "evil.test not_listed", "docs.example.com not_listed"}, g.record())
	require.Empty(t, g.lookups)
	require.Empty(t, g.served())
}

// Node's fetch asks for a tunnel for plain HTTP too.
func TestARefusalIsToldInsideATunnelToPort80(t *testing.T) {
	conn := newRig(t).sandbox("web").tunnel("evil.test:80")
	_, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: evil.test\r\n\r\n")
	require.NoError(t, err)
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Contains(t, string(answer), "respawn set web --allow evil.test")
}

func TestAPrivateAddressIsRefusedUnlessARuleNamesIt(t *testing.T) {
	g := newRig(t).sandbox("web", "*")
	placeholder := g.bind("api.example.com")
	g.Private = g.Allow
	g.admit()
	for _, address := range []string{
		g.https("docs.example.com"), g.http("docs.example.com"), g.https("api.example.com"),
		g.http("127.0.0.1"), g.http("[::ffff:127.0.0.1]"),
	} {
		require.Contains(t, g.get(address, "X-Api-Key", placeholder), "To allow it: respawn set web --allow 127.0.0.1:")
	}
	for _, line := range g.record() {
		require.Contains(t, line, "private_address")
	}
	require.Contains(t, g.get(g.http("2130706433")), "400 ", "which some resolvers take for 127.0.0.1")
	require.Empty(t, g.served())

	g.Private = g.rules("127.0.0.1" + portOf(g.plain))
	g.admit()
	require.Equal(t, "200 served", g.get(g.http("docs.example.com")))
	require.Contains(t, g.get(g.https("docs.example.com")), "is at the private address 127.0.0.1")
}

func TestARedirectIsCheckedAsAnyOtherRequestIs(t *testing.T) {
	g := newRig(t).sandbox("web")
	placeholder := g.bind("api.example.com")
	g.routes.Handle("/away", http.RedirectHandler(g.http("evil.test"), http.StatusFound))
	require.Contains(t, g.get(g.https("api.example.com")+"/away", "X-Api-Key", placeholder), "403 ")
	require.Len(t, g.served(), 1)
	require.Equal(t, []string{"api.example.com by api.example.com", "evil.test not_listed"}, g.record())
}

func TestATunnelDoesNotCarryAHandshakeForAHostThatIsNotListed(t *testing.T) {
	g := newRig(t).sandbox("web", "docs.example.com")
	conn := tls.Client(g.tunnel("docs.example.com"+portOf(g.secure)), g.tlsConfig("evil.example.com"))
	require.Error(t, conn.HandshakeContext(t.Context()))
	require.Equal(t, []string{"docs.example.com by docs.example.com", "evil.example.com other_host"}, g.record())
}

// greeter is a server that speaks first, and says how much it was sent once its client has finished.
func (r *rig) greeter() string {
	address := r.listen(func(conn net.Conn) {
		defer conn.Close()
		fmt.Fprintln(conn, "hello")
		sent, _ := io.Copy(io.Discard, conn)
		fmt.Fprintln(conn, sent)
	})
	return strings.Replace(address, "127.0.0.1", "db.example.com", 1)
}

func TestATunnelCarriesAnyProtocolAndEachEndOfFile(t *testing.T) {
	g := newRig(t).sandbox("web", "db.example.com")
	for range 2 {
		conn := g.tunnel(g.greeter())
		greeting, err := conn.Reader.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, "hello\n", greeting)
		_, err = conn.Write(make([]byte, 1<<20))
		require.NoError(t, err)
		require.NoError(t, conn.CloseWrite())
		rest, err := io.ReadAll(conn)
		require.NoError(t, err)
		require.Equal(t, "1048576\n", string(rest))
		g.bind("db.example.com") // The same must hold for a host that gets a secret.
	}
}

func TestNewRulesHoldAtOnceAndEndWhatTheyDoNotAllow(t *testing.T) {
	g := newRig(t).sandbox("web", "db.example.com", "docs.example.com")
	forbidden := g.tunnel(g.greeter())
	kept := g.tunnel("docs.example.com" + portOf(g.plain))

	g.Allow = g.rules("docs.example.com", "new.example.com")
	g.admit()
	require.Equal(t, "200 served", g.get(g.https("new.example.com")))
	_, _ = io.ReadAll(forbidden) // It returns only once the gateway has closed it.
	fmt.Fprint(kept, "GET / HTTP/1.1\r\nHost: docs.example.com\r\n\r\n")
	status, err := kept.Reader.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "HTTP/1.1 200 OK\r\n", status)

	g.Private = nil
	g.admit()
	_, _ = io.ReadAll(kept)
}

func TestAnAdmissionWithALowerRevisionIsPassedOver(t *testing.T) {
	g := newRig(t).sandbox("web")
	g.Revision = 2
	g.admit()
	g.Revision, g.Allow = 1, g.rules("docs.example.com")
	g.admit()
	require.Contains(t, g.get(g.http("docs.example.com")), "403 ")
}

func TestADismissedSandboxIsCutOffUnlessItWasAdmittedSince(t *testing.T) {
	g := newRig(t).sandbox("web", "db.example.com")
	open := g.tunnel(g.greeter())
	worker := g.worker()
	_, err := gatewayapi.Dismiss.Do(t.Context(), worker, gatewayapi.Dismissal{SandboxID: "web", Ago: time.Hour})
	require.NoError(t, err)
	require.Equal(t, "200 served", g.get(g.http("db.example.com")))

	_, err = gatewayapi.Dismiss.Do(t.Context(), worker, gatewayapi.Dismissal{SandboxID: "web"})
	require.NoError(t, err)
	_, _ = io.ReadAll(open)
	require.Contains(t, g.get(g.http("db.example.com")), "no worker has admitted this sandbox")
}

func TestOneSandboxCannotTakeTheGatewayFromAnother(t *testing.T) {
	r := newRig(t)
	greedy, other := r.sandbox("greedy", "*.example.com"), r.sandbox("other", "*.example.com")
	for range gatewayapi.MaxConnections {
		_, err := greedy.dial(t.Context(), "", "")
		require.NoError(t, err)
	}
	require.Contains(t, greedy.get(r.http("docs.example.com")), "as many connections open as it may")

	var silent []net.Conn
	for range maxUngreeted + 50 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		silent = append(silent, conn)
	}
	require.Equal(t, "200 served", other.get(r.http("docs.example.com")))
	r.gateway.ungreeted.mu.Lock()
	defer r.gateway.ungreeted.mu.Unlock()
	require.Less(t, r.gateway.ungreeted.conns.Len(), len(silent)-10)
}

func TestTheMachinesOwnAddressesAreKnownAsSuch(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	require.NoError(t, err)
	for _, address := range addresses {
		own, _ := address.(*net.IPNet)
		if own.IP.To4() != nil {
			require.True(t, isOwnAddress((&net.TCPAddr{IP: own.IP.To4(), Port: 1}).AddrPort()), own)
		}
	}
	require.False(t, isOwnAddress((&net.TCPAddr{IP: net.IP{127, 0, 0, 9}, Port: 1}).AddrPort()))
}

func TestAnAlertInFrontOfAHandshakeDoesNotHideItsName(t *testing.T) {
	g := newRig(t).sandbox("web", "docs.example.com")
	tunnel := g.tunnel("docs.example.com" + portOf(g.secure))
	_, err := tunnel.Write([]byte{21, 3, 1, 0, 2, 1, 90})
	require.NoError(t, err)
	require.Error(t, tls.Client(tunnel, g.tlsConfig("evil.example.com")).HandshakeContext(t.Context()))
	require.Contains(t, g.record(), "evil.example.com other_host")
}

func TestATunnelForPlainHTTPDoesNotCarryARequestForAnotherHost(t *testing.T) {
	g := newRig(t).sandbox("web", "docs.example.com")
	g.Private = nil // So nothing is sent to the machine's own port 80.
	g.admit()
	conn := g.tunnel("docs.example.com:80")
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: evil.test\r\n\r\n")
	answer, _ := io.ReadAll(conn)
	require.Contains(t, string(answer), "cannot ask for evil.test")
	require.Equal(t, []string{"evil.test other_host"}, g.record())
}

func TestWhatTheGatewayHoldsOfAConnectionIsBounded(t *testing.T) {
	g := newRig(t).sandbox("web", "docs.example.com")
	require.Contains(t, g.get(g.http("docs.example.com"), "Cookie", strings.Repeat("a", 2*maxRequestHeaderBytes)), "431")

	// This is the start of a hello of 60,000 bytes, one to a record.
	hello := append([]byte{1, 0, 0xea, 0x60}, make([]byte, 50_000)...)
	var records []byte
	for _, b := range hello {
		records = append(records, 22, 3, 1, 0, 1, b)
	}
	var kept bytes.Buffer
	_, err := readServerName(readOnly{reader: bytes.NewReader(records)}, &kept)
	require.Error(t, err)
	require.LessOrEqual(t, kept.Len(), maxHelloBytes)
}
