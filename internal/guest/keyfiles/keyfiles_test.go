package keyfiles_test

import (
	"os"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guest/keyfiles"
)

func projectWith(t *testing.T, names ...string) *os.Root {
	t.Helper()
	project, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, project.Close()) })
	for _, name := range names {
		require.NoError(t, project.MkdirAll(path.Dir(name), 0o755))
		require.NoError(t, project.WriteFile(name, []byte(name), 0o644))
	}
	return project
}

func TestPatternsFindTheirFiles(t *testing.T) {
	project := projectWith(t,
		"package.json", "api/requirements-dev.txt", "node_modules/a/package.json", ".git/go.mod", "patches/deep/a.patch",
		"src/main.js", "café/go.mod")
	require.NoError(t, project.Symlink("package.json", "yarn.lock"))
	require.NoError(t, project.Symlink("/etc/passwd", "uv.lock"))

	for _, c := range []struct {
		patterns keyfiles.Patterns
		want     []string
	}{
		{nil, []string{"api/requirements-dev.txt", "café/go.mod", "package.json", "yarn.lock"}},
		{keyfiles.Patterns{"./patches/", "*.json"}, []string{"package.json", "patches/deep/a.patch"}},
		{keyfiles.Patterns{"**/package.json"}, []string{"node_modules/a/package.json", "package.json"}},
		{keyfiles.Patterns{"absent"}, nil},
	} {
		found, err := c.patterns.Find(project)
		require.NoError(t, err)
		require.Equal(t, c.want, found, c.patterns)
	}
}

func TestAChecksumCoversTheScriptAndEachNameRunBitAndContent(t *testing.T) {
	project := projectWith(t, "a", "b")
	var seen []string
	requireNew := func(script string, names ...string) {
		checksum, err := keyfiles.Checksum(project, []byte(script), names)
		require.NoError(t, err)
		require.NotContains(t, seen, checksum)
		seen = append(seen, checksum)
	}
	requireNew("one", "a")
	requireNew("two", "a")
	require.NoError(t, project.WriteFile("b", []byte("a"), 0o644))
	requireNew("two", "b")
	require.NoError(t, project.Chmod("b", 0o755))
	requireNew("two", "b")
	require.NoError(t, project.WriteFile("b", []byte("b"), 0o644))
	requireNew("two", "b")
}

func TestLackingNamesOnlyFilesThatWereMissedAndNotGiven(t *testing.T) {
	project := projectWith(t, "package.json", "README.md", "scripts/build.js", "setup.py", "web/package.json")
	const output = `see README.md
Error: Cannot find module '/workspace/project/scripts/build.js'
npm error could not read package.json in web
python: can't open file ./setup.py.
cat: absent.txt: No such file or directory`
	given := []string{"package.json", "web/package.json"}
	require.Equal(t, []string{"scripts/build.js", "setup.py"}, keyfiles.Lacking(project, output, given))
}
