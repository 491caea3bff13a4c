package testsuite_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

const fixture = "testdata/buckets/format-1"

func writeFixture(t *testing.T) {
	t.Helper()
	w := onDocker(t)
	const createFormat = `{"name": "web", "spec": {"agent": "scripted", "image": %q, "labels": {"team": "web"}}, ` +
		`"setup_script": "echo set up"}`
	w.api(200, "POST /sandboxes", fmt.Sprintf(createFormat, w.image), "Idempotency-Key: first")
	w.plant("web", "A", "B")
	w.prompt("web", "!ln -s turn link; ln turn hard; mkdir empty; echo more >> turn")
	w.ok("fork", "web", "web/dropped", "--drop", "2")
	w.ok("fork", "web", "shelved", "--at", "1")
	w.ok("archive", "shelved", "--yes")
	w.ok("set", "web", "--model", "large")
	w.ok("recycle", "web")
	w.dev.end(syscall.SIGTERM)
	require.NoError(t, os.RemoveAll(filepath.Join(w.home, "bucket", "uploads")))
	require.NoError(t, os.CopyFS(fixture, os.DirFS(filepath.Join(w.home, "bucket"))))
}

func openFixture(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, "")
	require.NoError(t, os.CopyFS(filepath.Join(w.home, "bucket"), os.DirFS(fixture)))
	return w
}

func TestABucketOfFormatOneOpensWhole(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(fixture); err != nil && *record {
		writeFixture(t)
	}
	w := openFixture(t).start()
	require.Len(t, asJSON[[]sandbox.Sandbox](w, "ls", "--label", "team=web"), 2)
	require.Equal(t, "set up", w.ok("log", "web", "--setup").stdout)
	require.Contains(t, w.ok("diff", "web", "--turn", "2").stdout, "-a\n+b")
	w.ok("cp", "shelved:turn", "copied")
	require.Equal(t, "a", w.file("copied"))
	w.fails(4, "restart", "web", "--request-id", "first")

	w.requireRecall("web", sandbox.Native, "A, B")
	w.requireRecall("web/dropped", sandbox.Bootstrap, "A")
	require.Equal(t, "large", w.prompt("web", "model?").Reply)
	require.Equal(t, "b\nmore\n2", w.sh("web", "test -d empty && cat link && stat -c %h hard"))
}

func TestDataOfANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	w := openFixture(t)
	w.walk("bucket", func(path string, content []byte) {
		if strings.Contains(path, "/records/") && bytes.Contains(content, []byte(`"name":"web"`)) {
			require.NoError(t, os.WriteFile(path, bytes.Replace(content, []byte(`"format":1`), []byte(`"format":3`), 1), 0o600))
		}
	})
	w.start()
	for _, command := range [][]string{{"status", "web"}, {"resume", "web"}, {"rm", "web", "--yes"}} {
		require.Contains(t, w.fails(1, command...).Message, "upgrade respawn")
	}
	require.Len(t, asJSON[[]sandbox.Sandbox](w, "ls"), 2)
}
