package apitls_test

import (
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/apitls"
	"github.com/respawn/respawn/internal/apitls/tlstest"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
)

var discard = slog.New(slog.DiscardHandler)

// serve returns the URL, by the name localhost, of a server with a certificate, and that server's home.
func serve(t *testing.T, pair tlstest.Pair) (string, home.Dir) {
	t.Helper()
	dir := home.Dir(t.TempDir())
	certificate, err := apitls.LoadCertificate(pair.Cert, pair.Key, dir, discard)
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener = certificate.Listen(server.Listener)
	server.Config.ErrorLog = slog.NewLogLogger(discard.Handler(), slog.LevelInfo)
	server.Start()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "http://127.0.0.1", "https://localhost", 1), dir
}

// nameServed makes a request on a new connection, and returns the name in the server's certificate.
func nameServed(t *testing.T, url string, trust *tls.Config) (string, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	transport := apitls.Transport{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	return response.TLS.PeerCertificates[0].DNSNames[0], response.Body.Close()
}

func TestARenewedCertificateIsServedOnceBothOfItsFilesAreThere(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t)
	pair, renewed := authority.Issue("old.test"), authority.Issue("new.test")
	url, dir := serve(t, pair)
	trust := apitls.TrustHome(dir)
	requireServed := func(want string) {
		t.Helper()
		name, err := nameServed(t, url, trust)
		require.NoError(t, err)
		require.Equal(t, want, name)
	}

	requireServed("old.test")
	require.NoError(t, os.Remove(pair.Cert))
	requireServed("old.test")
	require.NoError(t, os.Rename(renewed.Cert, pair.Cert))
	requireServed("old.test")
	require.NoError(t, os.Rename(renewed.Key, pair.Key))
	requireServed("new.test")
}

func TestAFailureOfTLSNamesItsRemedyAndIsNoOutage(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t)
	trust, err := apitls.TrustFile(authority.File)
	require.NoError(t, err)
	good, _ := serve(t, authority.Issue("localhost"))
	misnamed, anotherHome := serve(t, authority.Issue("other.test"))
	expired, _ := serve(t, authority.IssueUntil("localhost", time.Now().Add(-time.Hour)))
	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()

	_, err = nameServed(t, good, trust)
	require.NoError(t, err)
	for _, c := range []struct {
		url   string
		trust *tls.Config
		code  sandbox.Code
		text  string
	}{
		{good, nil, sandbox.CodeDenied, "set RESPAWN_CA_FILE"},
		{misnamed, trust, sandbox.CodeDenied, "other.test"},
		{expired, trust, sandbox.CodeDenied, "renew it"},
		{good, apitls.TrustHome(anotherHome), sandbox.CodeDenied, "not that home's worker"},
		{strings.Replace(good, "https", "http", 1), trust, sandbox.CodeInvalid, "its URL is " + good},
		{strings.Replace(plain.URL, "http", "https", 1), trust, sandbox.CodeInvalid, "or use " + plain.URL},
	} {
		_, err := nameServed(t, c.url, c.trust)
		require.ErrorContains(t, err, c.text)
		require.Equal(t, c.code, sandbox.CodeOf(err), c.text)
	}
}

func TestFilesAsWindowsSavesThemWork(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t)
	pair := authority.Issue("localhost")
	for _, path := range []string{authority.File, pair.Cert, pair.Key} {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		saved := "\ufeff" + strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "\r\n")
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
	}
	url, _ := serve(t, pair)
	trust, err := apitls.TrustFile(authority.File)
	require.NoError(t, err)
	_, err = nameServed(t, url, trust)
	require.NoError(t, err)
}

func TestTheWrongFileIsRefusedByName(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t)
	pair, other := authority.Issue("a.test"), authority.Issue("b.test")
	for _, wrong := range []tlstest.Pair{
		{Cert: pair.Cert, Key: other.Key},
		{Cert: pair.Key, Key: pair.Cert},
		{Cert: pair.Cert, Key: pair.Key + ".absent"},
	} {
		_, err := apitls.LoadCertificate(wrong.Cert, wrong.Key, home.Dir(t.TempDir()), discard)
		require.ErrorContains(t, err, wrong.Key)
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
	}
	_, err := apitls.TrustFile(pair.Key)
	require.ErrorContains(t, err, pair.Key+" has no certificate")
}
