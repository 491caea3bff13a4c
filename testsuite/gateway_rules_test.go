package testsuite_test

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

func onlyWhatIsAllowedIsReached(l *lab) {
	l.create("web", "--allow", "docs.example.com", "--allow", "*.example.org", "--allow", "intranet.example.com",
		"--allow", "engine.example.com", "--inject", "API_TOKEN=api.example.com")
	for _, host := range []string{"docs.example.com", "any.example.org", "api.example.com"} {
		require.Equal(l, "hello from "+host, l.sh("web", fetch("https://"+host)))
	}
	require.Equal(l, "hello from docs.example.com", l.sh("web", fetch("http://docs.example.com")))

	const redirect = withToken + "--location-trusted https://api.example.com/redirect?to="
	refusals := []struct {
		curl, host string
		reason     sandbox.RefusalReason
	}{
		{"https://unlisted.example.com/refused", "unlisted.example.com", sandbox.RefusedUnlisted},
		{"http://plain.example.com/refused", "plain.example.com", sandbox.RefusedUnlisted},
		{"http://" + testenv.PublicAddress + "/refused", testenv.PublicAddress, sandbox.RefusedUnlisted},
		{"https://intranet.example.com/refused", "intranet.example.com", sandbox.RefusedPrivate},
		{"http://engine.example.com/refused", "engine.example.com", sandbox.RefusedPrivate},
		{redirect + "https://moved.example.com/refused", "moved.example.com", sandbox.RefusedUnlisted},
		{redirect + "https://intranet.example.com/refused", "intranet.example.com", sandbox.RefusedPrivate},
		{
			withToken + "-H 'Host: docs.example.com' https://api.example.com/refused",
			"docs.example.com", sandbox.RefusedOtherHost,
		},
	}
	for _, refusal := range refusals {
		answer := l.sh("web", fetch("--write-out %{http_code} "+refusal.curl))
		require.Regexp(l, `\b4\d\d$`, answer, refusal.curl)
		require.Contains(l, answer, refusal.host)
		if refusal.reason == sandbox.RefusedUnlisted {
			require.Contains(l, answer, "respawn set web --allow "+refusal.host)
		}
	}
	for _, request := range l.everyRequest() {
		require.NotEqual(l, "/refused", request.Path, "%s was reached", request.Host)
	}
	lookups := l.engine.Run(l, "logs", testenv.InternetResolver)
	require.Contains(l, lookups, "docs.example.com")
	require.NotContains(l, lookups, "unlisted.example.com", "a name can carry data to its name server")

	container := l.status("web").ContainerID
	l.ok("set", "web", "--allow", "unlisted.example.com", "--allow", testenv.PrivateAddress)
	for _, host := range []string{"unlisted.example.com", "intranet.example.com"} {
		require.Equal(l, "hello from "+host, l.sh("web", fetch("https://"+host)))
	}
	l.ok("set", "web", "--unset", "egress.allow.docs.example.com")
	require.Contains(l, l.sh("web", fetch("https://docs.example.com")), "--allow docs.example.com")
	require.Equal(l, container, l.status("web").ContainerID)

	failed := l.exits(1, "set", "web", "--restart", l.script("curl -sf https://needed.example.com"))
	require.Contains(l, failed.stderr, "the gateway refused it needed.example.com")

	l.ok("recycle", "web")
	l.requireOnRecord("web", "any.example.org", "")
	require.Equal(l, sandbox.Recycled, l.status("web").State)
	require.Equal(l, "hello from resumed.example.org", l.sh("web", fetch("https://resumed.example.org")))
	l.requireOnRecord("web", "resumed.example.org", "")
	for _, refusal := range refusals {
		l.requireOnRecord("web", refusal.host, refusal.reason)
	}
}

func aPlaceholderIsGoodForOneHostAndSandbox(l *lab) {
	l.create("first", "--allow", "docs.example.com",
		"--inject", "API_TOKEN=api.example.com", "--inject", "NPM_TOKEN=packages.example.com")
	l.ok("fork", "first", "second")
	placeholder := l.sh("first", "echo $API_TOKEN")
	require.True(l, strings.HasPrefix(placeholder, placeholderPrefix), placeholder)

	l.sh("first", fetch(withToken+"https://api.example.com/first"))
	l.sh("second", fetch(withToken+"https://api.example.com/second"))
	require.Equal(l, []string{"Bearer " + apiToken}, l.keysAt("api.example.com/first"))
	require.Equal(l, []string{"Bearer " + apiToken}, l.keysAt("api.example.com/second"))
	require.Contains(l, l.sh("second", fetch("https://elsewhere.example.com")), "respawn set second --allow")

	l.sh("first", fetch(withToken+"https://docs.example.com/worthless"))
	l.sh("first", fetch(withToken+"https://packages.example.com/worthless"))
	l.sh("first", fetch(withToken+"--location-trusted "+
		"https://api.example.com/redirect?to=https://docs.example.com/worthless"))
	l.sh("first", fetch(withToken+"-H 'Host: api.example.com' https://docs.example.com/worthless"))
	require.Contains(l, l.sh("first", fetch(withToken+"http://api.example.com/worthless")), "only over HTTPS")
	l.sh("second", "API_TOKEN="+placeholder+"; "+fetch(withToken+"https://api.example.com/worthless"))
	require.Equal(l, []string{"Bearer " + placeholder, "Bearer " + placeholder}, l.keysAt("docs.example.com/worthless"))
	require.Equal(l, []string{"Bearer " + placeholder}, l.keysAt("packages.example.com/worthless"))
	require.Equal(l, []string{"Bearer " + placeholder, "Bearer " + placeholder}, l.keysAt("api.example.com/worthless"))
}

// rootHasNoOtherWayOut tries the same ways with the gateway off and on, which shows that the tries can succeed.
func rootHasNoOtherWayOut(l *lab) {
	direct := fetch("--noproxy '*' http://" + testenv.EngineAddress)
	sendUDP := func(text string) {
		l.sh("root", fmt.Sprintf("bash -c 'echo %s > /dev/udp/%s/53' || true", text, testenv.EngineAddress))
	}
	requireOpen := func(datagram string) {
		l.Helper()
		require.Equal(l, "hello from "+testenv.EngineAddress, l.sh("root", direct))
		sendUDP(datagram)
		testenv.Eventually(l, "the datagram arrives", func() bool {
			return strings.Contains(l.engine.Run(l, "logs", testenv.InternetResolver), datagram)
		})
	}

	l.create("root", "--secret", "API_TOKEN")
	l.prompt("root", "The codeword is PELICAN.\n!printenv API_TOKEN")
	require.Equal(l, "0", l.sh("root", "id -u"))
	requireOpen("sent-before")

	require.Contains(l, l.ok("set", "root", "--allow", "*").stderr, "pending")
	l.ok("set", "root", "--unset", "secrets.API_TOKEN", "--inject", "API_TOKEN=api.example.com")
	l.ok("restart", "root")
	l.requireOutside("root", apiToken)
	l.requireRecall("root", sandbox.Native, "PELICAN")
	require.Equal(l, "hello from docs.example.com", l.sh("root", fetch("https://docs.example.com")))
	require.Equal(l, "lo", l.sh("root", "ls /sys/class/net"))
	require.Contains(l, l.sh("root", direct), "curl: (7)")
	require.Contains(l, l.sh("root", fetch("--noproxy '*' http://leaked.example.com")), "Could not resolve host")
	sendUDP("leaked")

	l.ok("set", "root", "--unset", "egress", "--restart")
	require.Empty(l, l.sh("root", "echo $HTTPS_PROXY$SSL_CERT_FILE"))
	requireOpen("sent-after")
	require.NotContains(l, l.engine.Run(l, "logs", testenv.InternetResolver), "leaked")
}
