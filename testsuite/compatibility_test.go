package testsuite_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

const (
	formatOneFixture = "testdata/buckets/format-1"
	formatTwoFixture = "testdata/buckets/format-2"
)

func writeFormatOneFixture(t *testing.T) {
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
	w.saveFixture(formatOneFixture)
}

func (w *world) saveFixture(fixture string) {
	w.Helper()
	w.dev.end(syscall.SIGTERM)
	require.NoError(w, os.RemoveAll(filepath.Join(w.home, "bucket", "uploads")))
	// An agent's folder is under the home when it runs as a local process.
	localProject := regexp.MustCompile(regexp.QuoteMeta(w.home) + `[^"]*/project`)
	w.walk("bucket", func(path string, content []byte) {
		require.NoError(w, os.WriteFile(path, localProject.ReplaceAll(content, []byte(sandbox.ProjectDir)), 0o600))
	})
	require.NoError(w, os.CopyFS(fixture, os.DirFS(filepath.Join(w.home, "bucket"))))
}

func openFixture(t *testing.T, fixture string) *world {
	t.Helper()
	w := newWorld(t, "")
	require.NoError(t, os.CopyFS(filepath.Join(w.home, "bucket"), os.DirFS(fixture)))
	return w
}

func TestABucketOfFormatOneOpensWhole(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(formatOneFixture); err != nil && *record {
		writeFormatOneFixture(t)
	}
	w := openFixture(t, formatOneFixture).start()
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

// largeFile is a shell line that prints a text of two megabytes, which compresses to little.
const largeFile = `seq 2000 | while read -r n; do printf '%1000s\n' "$n"; done`

// createInstalled is the body of a request for a sandbox with an install.
const createInstalled = `{"name": "web", "spec": {"agent": "scripted"}, "install_script": ` +
	`"mkdir deps; seq 100 > deps/lib; echo '*' > deps/.gitignore; echo tool > $HOME/tool; export DEPS=$PWD/deps"}`

// writeFormatTwoFixture stores an install, a fork, and layers with each kind of piece. It uses the process runtime,
// whose installs can be used on any machine of the same architecture.
func writeFormatTwoFixture(t *testing.T) {
	t.Helper()
	w := onProcesses(t)
	w.api(200, "POST /sandboxes", createInstalled)
	w.sh("web", largeFile+" > large; truncate -s 8M sparse; echo end >> sparse")
	w.prompt("web", "The codeword is A.\n!seq 200 > small")
	w.prompt("web", "!mv small moved; mv deps/lib lib; sed -i '1000s/1000$/edited/' large")
	w.ok("fork", "web", "shelved", "--at", "1")
	w.ok("archive", "shelved", "--yes")
	w.ok("recycle", "web")
	w.saveFixture(formatTwoFixture)
}

func TestABucketOfFormatTwoOpensWhole(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(formatTwoFixture); err != nil && *record {
		writeFormatTwoFixture(t)
	}
	w := openFixture(t, formatTwoFixture).start()
	require.Contains(t, w.ok("diff", "web", "--turn", "2").stdout, " edited\n")
	w.ok("cp", "shelved:deps/lib", "copied")
	require.Len(t, strings.Fields(w.file("copied")), 100)
	require.Len(t, asJSON[sandbox.DiskUsage](w, "df").Installs, 1)

	require.Equal(t, sandbox.InstallCached, w.operate("resume", "web").Install)
	w.requireRecall("web", sandbox.Native, "A")
	require.Equal(t, "tool\n.gitignore\n100\n200\nend", w.sh("web",
		`cat "$HOME/tool"; ls -A "$DEPS"; tail -qn1 lib moved; tail -c 4 sparse; test "$(stat -c %b sparse)" -lt 100`))
	require.Equal(t, w.sh("web", largeFile+" | sed '1000s/1000$/edited/' | sha256sum"), w.sh("web", "sha256sum < large"))
}

func TestTheReleaseRefusesWhatItWouldMisread(t *testing.T) {
	t.Parallel()
	old := openFixture(t, formatTwoFixture).released().start()
	require.Contains(t, old.fails(1, "resume", "web").Message, "upgrade respawn")
}

func TestDataOfANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	w := openFixture(t, formatOneFixture)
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
