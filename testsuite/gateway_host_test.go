package testsuite_test

import (
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (w *world) gateway() string { return "respawn-gateway-" + w.installation() }

// passGate lets a line that is [gated] go on, with no worker, and returns once it has come to the next gate.
func (w *world) passGate(container, gate, next string) {
	w.Helper()
	w.asRoot(container, "touch "+gate+".go; "+until(next+".started"))
}

func theGatewayOutlivesWorkersAndIsReplaced(l *lab) {
	l.start()
	const inject = "--inject=API_TOKEN=api.example.com"
	container := l.create("web", inject).ContainerID
	l.create("paused", inject)
	// A program that was started earlier has what the sandbox had then.
	l.sh("web", "export > /tmp/earlier")
	l.sh("paused", "export > /tmp/earlier")
	fetchAsEarlier := func(box, path string) string {
		return l.sh(box, ". /tmp/earlier; "+fetch(withToken+"https://api.example.com"+path))
	}
	const greeting = "hello from api.example.com"
	l.ok("pause", "paused")

	turn := l.background("prompt", "web", "--json", "!"+strings.Join([]string{
		gated("no-worker"), fetch(withToken + "https://api.example.com/no-worker"),
		gated("no-gateway"), fetch(withToken + "https://api.example.com/no-gateway"),
		gated("end"),
	}, "; "))
	l.awaitFile("web", "no-worker.started")
	l.dev.end(syscall.SIGKILL)
	l.passGate(container, "no-worker", "no-gateway")
	require.Equal(l, []string{"Bearer " + apiToken}, l.keysAt("api.example.com/no-worker"))
	l.engine.Run(l, "kill", l.gateway())
	l.passGate(container, "no-gateway", "end")
	require.Empty(l, l.keysAt("api.example.com/no-gateway"))

	l.start().sh("web", "touch end.go")
	reply := parse[starter.Reply](l.world, turn())
	require.Equal(l, sandbox.EndTurn, reply.StopReason)
	require.Equal(l, 1, strings.Count(reply.Reply, greeting), reply.Reply)
	testenv.Eventually(l, "the gateway is replaced", func() bool { return fetchAsEarlier("web", "/replaced") == greeting })
	require.Contains(l, l.keysAt("api.example.com/replaced"), "Bearer "+apiToken)
	require.Equal(l, greeting, fetchAsEarlier("paused", "/thawed"))
	require.Equal(l, []string{"Bearer " + apiToken}, l.keysAt("api.example.com/thawed"))

	// Nothing asks the worker for this sandbox, so it must notice by itself.
	l.engine.Run(l, "rm", "--force", l.gateway())
	testenv.Eventually(l, "a running worker replaces the gateway", func() bool {
		return l.asRoot(container, ". /tmp/earlier; "+fetch(withToken+"https://api.example.com/again")) == greeting
	})
	require.Contains(l, l.keysAt("api.example.com/again"), "Bearer "+apiToken)
	require.Equal(l, container, l.status("web").ContainerID)
}

func theGatewayUsesTheWorkersProxyAndLeavesNothing(l *lab) {
	const proxy = "http://" + testenv.PrivateAddress + ":3128"
	l.env = append(l.env, "HTTPS_PROXY="+proxy, "HTTP_PROXY="+proxy, "NO_PROXY=near.example.net")
	l.start()
	l.create("web", "--allow", "*.example.net", "--allow", "intranet.example.com",
		"--inject", "API_TOKEN=api.example.net")
	for host, isProxied := range map[string]bool{
		"docs.example.net": true,
		"api.example.net":  true,
		"near.example.net": false,
	} {
		require.Equal(l, "hello from "+host, l.sh("web", fetch(withToken+"https://"+host+"/proxied")))
		askedProxy := slices.ContainsFunc(l.everyRequest(), func(request modelRequest) bool {
			return request.Method == http.MethodConnect && request.Host == host+":443"
		})
		require.Equal(l, isProxied, askedProxy, host)
	}
	require.Equal(l, []string{"Bearer " + apiToken}, l.keysAt("api.example.net/proxied"))
	for _, host := range []string{"intranet.example.com", "unlisted.example.com"} {
		require.NotContains(l, l.sh("web", fetch("https://"+host)), "hello", "the proxy is no way around the rules")
	}

	require.Equal(l, "true", l.engine.Run(l, "inspect", "--format", "{{.State.Running}}", l.gateway()))
	l.ok("rm", "web", "--yes")
	l.dev.end(syscall.SIGTERM)
	require.Empty(l, l.engine.Run(l, "ps", "--all", "--format", "{{.Names}}", "--filter", l.mine()))
	for _, kind := range []string{"volume", "network", "image"} {
		require.Empty(l, l.engine.Run(l, kind, "ls", "--quiet", "--filter", l.mine()), kind)
	}
}
