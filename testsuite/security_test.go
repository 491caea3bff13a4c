package testsuite_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/sandbox"
)

func TestTheAPIAndTemporalNeedTheTokenAndTheUIOnlyReads(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", "--request-id", "one")
	info, err := os.Stat(filepath.Join(w.home, "token"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	status := func(args ...string) string {
		return w.curl(append(args, "--output", os.DevNull, "--write-out", "%{http_code}")...)
	}
	for _, path := range []string{"/api/v1/status", "/metrics", "/internal/look"} {
		require.Equal(t, "401", status(w.file("url")+path, "--oauth2-bearer", "wrong"))
	}
	stranger, err := dispatch.Dial(client.Options{HostPort: w.address}, "wrong")
	require.NoError(t, err)
	defer stranger.Temporal.Close()
	_, err = stranger.Describe(t.Context(), "respawn/web")
	require.ErrorAs(t, err, new(*serviceerror.PermissionDenied))

	workflows := w.ui + "/api/v1/namespaces/default/workflows"
	testenv.Eventually(t, "the UI finds the sandbox's operations", func() bool {
		return strings.Contains(w.curl(workflows+"?query="+url.QueryEscape("RespawnSandbox = 'web'")), "respawn/web/one")
	})
	require.Equal(t, "403", status(workflows, "--header", "Host: rebound.example.com"))
	terminate := workflows + "/respawn%2Fweb/terminate"
	require.NotEqual(t, "200", status(terminate, "--json", "{}", "--cookie", "_csrf=x", "--header", "X-CSRF-Token: x"))
	progress, err := w.dispatcher().Describe(t.Context(), "respawn/web")
	require.NoError(t, err)
	require.True(t, progress.Running)
}

func TestASandboxIsConfined(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	a, b := w.create("a").ContainerID, w.create("b").ContainerID
	const limitsFormat = "{{.HostConfig.Privileged}} {{.HostConfig.CapDrop}} {{.HostConfig.PidsLimit}} " +
		"{{.HostConfig.Memory}}{{range .Mounts}} {{.Type}}{{end}}"
	limits := w.engine.Run(t, "inspect", a, "--format", limitsFormat)
	require.Equal(t, "false [ALL] 4096 8589934592 volume volume volume", limits)
	w.fails(2, w.creating("c", "--network", "host")...)

	w.engine.Run(t, "cp", standin(), b+":/standin")
	ip := w.engine.Run(t, "inspect", b, "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}")
	address := ip + ":3000"
	w.sh("b", "/standin web :3000 >/dev/null 2>&1 & until curl -s "+address+"; do sleep 0.05; done")
	require.Equal(t, "no route", w.sh("a", "curl -s --max-time 2 "+address+" || echo no route"))
}

func TestAToolThatRunsOutOfMemoryCostsOnlyItself(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web", "--memory", "96MiB")
	w.exits(137, "exec", "web", "--", "tail", "/dev/zero")
	require.Contains(t, w.prompt("web", "The codeword is PELICAN.\n!tail /dev/zero; echo exit $?").Reply, "exit 137")
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Equal(t, box.ContainerID, w.status("web").ContainerID)
}

func TestBranchesAndURLsAreNeverOptions(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	repo, proof := w.repository("app", map[string]string{"README": "hello"}), filepath.Join(w.home, "spliced")
	w.fails(2, w.creating("web", "--repo", "file://"+repo, "--branch=--upload-pack=touch")...)
	w.fails(1, w.creating("web", "--repo", "file://"+repo, "--branch", "$(touch${IFS}"+proof+")")...)
	w.fails(1, w.creating("web", "--repo", "file://"+repo+"; touch "+proof)...)
	require.NoFileExists(t, proof)
	w.create("web", "--request-id", "../../../x'")
	require.Len(t, w.objects("web", "receipts/*"), 1)
}
