package testsuite_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestAMistypedCommandSaysWhatToTypeInstead(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	for line, hint := range map[string]string{
		"start web":        "resume",
		"prompt hello":     "TEXT is missing",
		"pause web api":    `"api" is an argument too many`,
		"exec web ls -la":  "put -- before",
		"restart web/main": "restart takes a sandbox",
		"abort web/main":   "abort takes a sandbox",
		"restore web/main": "restore takes a sandbox",
		"restore web api":  `"api" is an argument too many`,
		"new web":          "as in web/NAME",
		"diff web":         "no turns yet",
	} {
		r := w.run(strings.Fields(line)...)
		require.NotZero(t, r.code, line)
		require.Contains(t, r.stderr, hint, line)
	}
	require.Contains(t, w.api(500, "GET /sandboxes/web/bundle", ""), "is no git repository")
	require.Contains(t, w.api(400, "GET /sandboxes", ""), "/sandboxes/search")
}

func TestTheHintsLeadFromABrokenSetupScriptToOneThatWorks(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	repo := w.repository("app", map[string]string{".respawn/setup.sh": "cat config"})
	failure := w.fails(1, w.creating("web", "--repo", repo)...)
	require.Contains(t, failure.Message, "with exec and restart it, or with set and reset it")
	w.sh("web", "touch config")
	w.ok("restart", "web")
	require.Contains(t, w.exits(1, "reset", "web", "--yes").stderr, "respawn set web --repo")

	w.write("app/config", "mended")
	require.Contains(t, w.ok("set", "web", "--repo", repo).stderr, "respawn reset web")
	require.Contains(t, w.ok("status", "web").stdout, "respawn reset web")
	require.Equal(t, sandbox.Running, w.operate("reset", "web", "--yes").State)
	require.Contains(t, w.ok("set", "web", "--model", "large").stderr, "respawn restart web")
}
