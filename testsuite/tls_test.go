package testsuite_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/apitls/tlstest"
	"github.com/respawn/respawn/sandbox"
)

// restartWithTLS starts a joined worker again, with a certificate for localhost, on the port that it had.
func (w *world) restartWithTLS(pair tlstest.Pair, flags ...string) (url string) {
	w.Helper()
	url = strings.Replace(w.file("url"), "http://127.0.0.1", "https://localhost", 1)
	w.dev.end(syscall.SIGTERM)
	w.flags = slices.Concat(w.flags, []string{"--tls-cert", pair.Cert, "--tls-key", pair.Key, "--advertise", url}, flags)
	w.startWorker()
	return url
}

// fromAfar returns the world as a client on another machine sees it.
func (w *world) fromAfar(url string, env ...string) *world {
	remote := *w
	remote.env = slices.Concat(w.env, []string{"RESPAWN_HOME=" + w.TempDir(), "RESPAWN_URL=" + url}, env)
	return &remote
}

func TestEveryKindOfStreamWorksOverTLSAndBetweenHosts(t *testing.T) {
	t.Parallel()
	authority := tlstest.NewAuthority(t)
	pair := authority.Issue("localhost")
	cluster := newWorld(t, "").start("--no-worker")
	a := cluster.join("a", "")
	urlOfA := a.restartWithTLS(pair)

	// The worker's own machine needs neither the authority nor the certificate's name.
	require.Contains(t, a.file("url"), "https://127.0.0.1:")
	require.Contains(t, a.ok(a.creating("web", a.script("echo set up"))...).stderr, "set up")
	require.Contains(t, a.ok("doctor").stdout, "for localhost, until")

	b := cluster.join("b", "")
	require.Contains(t, b.exits(1, "cp", "web:.", "copy").stderr, "RESPAWN_CA_FILE", "b does not trust a")
	urlOfB := b.restartWithTLS(pair, "--ca-file", authority.File)
	require.Contains(t, b.fromAfar(urlOfB).fails(5, "stop", "web").Message, "RESPAWN_CA_FILE")
	inClear := b.fromAfar(strings.Replace(urlOfB, "https", "http", 1))
	require.Contains(t, inClear.fails(2, "stop", "web").Message, urlOfB)

	user := b.fromAfar(urlOfB, "RESPAWN_CA_FILE="+authority.File)
	require.Equal(t, "hello", user.ok("prompt", "web", "!echo hello").stdout)
	require.Equal(t, "2", user.ok("ssh", "web", "--", "echo one two | wc -w").stdout)
	require.Contains(t, user.ok("ssh", "--config").stdout, "RESPAWN_CA_FILE="+authority.File)
	user.ok("cp", user.write("sent", "over"), "web:")
	shell := user.onTerminal(nil, "exec", "web", "--", "sh")
	shell.expect("cat sent\r", "over")
	shell.expect("exit 5\r", "")
	require.Equal(t, 5, shell.exitCode())
	user.requirePortIsForwarded("web")
	terminal := user.attachScripted("web")
	terminal.detach()

	expired := authority.IssueUntil("localhost", time.Now().Add(-time.Hour))
	require.NoError(t, os.Rename(expired.Cert, pair.Cert))
	require.NoError(t, os.Rename(expired.Key, pair.Key))
	require.Contains(t, a.exits(1, "doctor").stdout, "the certificate expired")
	refusal := a.fromAfar(urlOfA, "RESPAWN_CA_FILE="+authority.File).fails(5, "ls")
	require.Equal(t, sandbox.CodeDenied, refusal.Code)
}

// requirePortIsForwarded is for the process runtime, whose sandboxes have this machine's loopback ports.
func (w *world) requirePortIsForwarded(name string) {
	w.Helper()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "a page")
	}))
	defer page.Close()
	_, port, err := net.SplitHostPort(page.Listener.Addr().String())
	require.NoError(w, err)
	forwarder, line := w.spawn(w.env, w.program, "port", name, "0:"+port)
	defer forwarder.end(syscall.SIGTERM)
	require.Equal(w, "a page", w.curl(strings.Fields(line)[0]))
}
