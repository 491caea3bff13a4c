package testsuite_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

// askGateway has a sandbox ask for a URL through its proxy, even on loopback, and returns the status.
func (w *world) askGateway(name, url string) string {
	w.Helper()
	return w.sh(name, fmt.Sprintf(`curl -s -o /dev/null -w '%%{http_code}' --noproxy '' -x "$HTTP_PROXY" '%s'`, url))
}

var printedCommand = regexp.MustCompile(`(?m)^  respawn (set .*)$`)

// pasteCommands runs in a shell the commands that egress prints.
func (w *world) pasteCommands(name string) {
	w.Helper()
	printed := w.ok("egress", name).stdout
	require.Regexp(w, printedCommand, printed)
	for _, match := range printedCommand.FindAllStringSubmatch(printed, -1) {
		shell := w.command("-c", `"$0" `+match[1], w.program)
		shell.Path = "/bin/sh"
		pasted := w.begin(shell)()
		require.Contains(w, pasted.stdout, "its allowlist holds now", pasted.stderr)
	}
}

func TestTheCommandsThatEgressPrintsWorkAndItsRecordOutlastsTheHost(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer page.Close()
	address := page.Listener.Addr().String()
	cluster := newWorld(t, "").start("--no-worker")
	a := cluster.join("a", "")
	a.create("web", "--gateway")
	b := cluster.join("b", "")
	require.Equal(t, "[]", b.ok("egress", "web", "--json").stdout)

	require.Equal(t, "403", a.askGateway("web", page.URL))
	require.Equal(t, "403", a.askGateway("web", page.URL))
	require.Regexp(t, `refused +`+address+` +2 `, b.ok("egress", "web").stdout)
	b.pasteCommands("web")
	require.Equal(t, "200", a.askGateway("web", page.URL))
	require.NotRegexp(t, printedCommand, b.ok("egress", "web").stdout)

	a.ok("set", "web", "--allow", "*")
	byName := strings.Replace(page.URL, "127.0.0.1", "localhost", 1)
	require.Equal(t, "200", a.askGateway("web", byName))
	b.pasteCommands("web")
	require.Equal(t, []string{address, strings.TrimPrefix(byName, "http://")}, a.status("web").ActiveEgress.Allow)

	follower := b.onTerminal(nil, "egress", "web", "--follow", "--json")
	follower.expect("", `"allowed":true`)
	require.Equal(t, "403", a.askGateway("web", "http://unlisted.invalid"))
	follower.expect("", `"host":"unlisted.invalid"`)

	a.dev.end(syscall.SIGKILL)
	require.Len(t, asJSON[[]sandbox.Connection](b, "egress", "web"), 5, "the bucket answers for a host that is away")
	a.startWorker()
	a.ok("recycle", "web")
	require.Len(t, asJSON[[]sandbox.Connection](b, "egress", "web"), 5)
	require.Equal(t, sandbox.Recycled, b.status("web").State)
}

func TestSetSaysWhatHoldsOfTheGatewayAndWhatIsPending(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.write("secrets.env", "Api_Token=made-up-value")
	w.create("web")
	require.Contains(t, w.ok("egress", "web").stderr, "respawn set web --gateway --restart")

	pending := w.ok("set", "web", "--allow", "a.test, B.test", "--allow", "*", "--inject", "Api_Token=c.test,d.test")
	require.NotContains(t, pending.stdout, "holds now")
	require.Contains(t, pending.stderr, "not behind the gateway")
	require.Regexp(t, `Gateway: +off, until`, w.ok("status", "web").stdout)
	w.ok("restart", "web")
	require.Regexp(t, `Allowed: +a.test, b.test, \*\nInjected: +Api_Token for c.test, d.test\n`,
		w.ok("status", "web").stdout)

	narrowed := w.ok("set", "web", "--unset", "egress.allow.*,egress.allow.z.test,egress.inject.Api_Token")
	require.Contains(t, narrowed.stdout, "its allowlist holds now")
	require.Contains(t, narrowed.stderr, "there was no egress.allow.z.test")
	box := w.status("web")
	require.Equal(t, &sandbox.Egress{Allow: []string{"a.test", "b.test"}}, box.Spec.Egress)
	require.Equal(t, box.Spec.Egress.Allow, box.ActiveEgress.Allow)
	require.Contains(t, box.ActiveEgress.Inject, "Api_Token")

	replaced := w.ok("set", "web", "--replace", "-f", w.write("spec.yaml", "agent: scripted"))
	require.Contains(t, replaced.stderr, "they turn the gateway off")
	w.ok("set", "web", "-f", w.write("spec.yaml", "egress:"))
	require.NotNil(t, w.status("web").Spec.Egress)
	require.Nil(t, w.operate("set", "web", "--gateway=false", "--restart").ActiveEgress)

	for _, mistake := range [][]string{
		{"--inject", "Api_Token"}, {"--inject", "Api_Token=sk-made-up"}, {"--gateway=false", "--allow", "a.test"},
	} {
		require.NotContains(t, w.fails(2, slices.Concat([]string{"set", "web"}, mistake)...).Message, "sk-made-up")
	}

	w.ok("stop", "web")
	w.dev.end(syscall.SIGTERM)
	w.start("--require-gateway")
	require.NotNil(t, w.operate("fork", "web", "copy").ActiveEgress)
	require.Contains(t, w.run("resume", "web").stderr, "--gateway")
	require.NotNil(t, w.operate("set", "web", "--gateway", "--restart").ActiveEgress)
}

func TestTheReleasesWorkerIsNotAskedForTheGateway(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.released().start()
	require.Contains(t, w.fails(4, w.creating("web", "--gateway")...).Message, "has no gateway")
	w.api(422, "POST /sandboxes", `{"name": "web", "spec": {"agent": "scripted", "egress": {}}}`)
	require.NoDirExists(t, filepath.Join(w.home, "bucket", "sandboxes"))
}
