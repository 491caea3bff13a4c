package testsuite_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// serveAuthorization starts a server that answers with the login that it is sent. Its address is one that programs in a
// sandbox of local processes ask the gateway for.
func serveAuthorization(t *testing.T) (url string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
	require.NoError(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.ToUpper(r.Header.Get("Authorization"))) // In capitals it is not masked.
	}))
	require.NoError(t, server.Listener.Close())
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func TestAUsersSandboxHasASecretOnlyWhereAndWhileItIsGranted(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.write("secrets.env", "API_TOKEN="+apiToken+"\n")
	granted, other := serveAuthorization(t), serveAuthorization(t)
	grant := "--secret=API_TOKEN=" + granted
	require.Contains(t, w.exits(2, "token", "create", "alice", "--secret=API_TOKEN="+apiToken).stderr, "never its value")
	alice, _ := w.teammate("alice", grant)

	alice.exits(2, alice.creating("web", "--secret", "API_TOKEN")...)
	alice.exits(2, alice.creating("web", "--inject", "API_TOKEN="+other)...)
	alice.create("web", "--inject", "API_TOKEN="+granted)
	w.exits(2, "set", "web", "--gateway=false")
	require.Contains(t, alice.sh("web", "echo $API_TOKEN"), placeholderPrefix)
	require.Contains(t, alice.sh("web", fetch(withToken+other)), "private address")
	// The admin asks, by a command, so that no turn or start has the sandbox admitted anew.
	getsTheSecret := func() bool {
		return strings.Contains(w.sh("web", fetch("--max-time 2 "+withToken+granted)), strings.ToUpper(apiToken))
	}
	require.True(t, getsTheSecret())

	w.ok("token", "rm", "alice")
	alice, _ = w.teammate("alice")
	testenv.Eventually(t, "a narrower token takes the secret away", func() bool { return !getsTheSecret() })
	require.Contains(t, alice.ok("status", "web").stdout, "it has no gateway")
	require.Contains(t, alice.exits(2, "restart", "web").stderr, "not granted the secret API_TOKEN")

	w.ok("token", "rm", "alice")
	w.teammate("alice", grant)
	testenv.Eventually(t, "the grant gives it back", getsTheSecret)

	w.ok("token", "rm", "alice")
	testenv.Eventually(t, "a revocation takes it away", func() bool { return !getsTheSecret() })
	require.Regexp(t, "it has no gateway.*was revoked", w.ok("status", "web").stdout)
	require.Contains(t, w.exits(4, "restart", "web").stderr, "was revoked")
}

func TestAnAllowlistThatCannotBePutInForceDoesNotLeaveTheOldOne(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	const secrets = "API_TOKEN=" + apiToken + "\n"
	w.write("secrets.env", secrets)
	kept, dropped := serveAuthorization(t), serveAuthorization(t)
	w.create("web", "--inject", "API_TOKEN="+kept, "--allow", dropped)
	reaches := func(url string) bool { return w.sh("web", fetch("--max-time 2 -H 'Authorization: in' "+url)) == "IN" }
	require.True(t, reaches(dropped))

	w.write("secrets.env", "API_TOKEN='never closed\n")
	require.Contains(t, w.exits(2, "set", "web", "--unset", "egress.allow").stderr, "the allowlist is stored")
	require.False(t, reaches(dropped))
	w.write("secrets.env", secrets)
	testenv.Eventually(t, "the sandbox is admitted again", func() bool { return reaches(kept) })
	require.False(t, reaches(dropped))
}
