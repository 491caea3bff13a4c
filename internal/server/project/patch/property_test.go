package patch_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/projecttest"
)

var seeds = flag.Int("seeds", 12, "how many series of random changes to try")

func TestGitAppliesEveryPatch(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			source, follower := projecttest.New(t), projecttest.New(t)
			if format := []string{"", "sha1", "sha256"}[seed%3]; format != "" {
				source.Git("init", "--object-format="+format)
				follower.Git("init", "--object-format="+format)
			}
			e := &editor{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, dir: source.Dir}
			before := source.List()
			for range 6 {
				for range 20 {
					e.edit()
				}
				after := source.List()
				text := textOf(t, newDiff(t, before, after, false))
				follower.Write(map[string]string{"../patch": text})
				follower.Git("apply", "--allow-empty", "../patch")
				require.Equal(t, treeOf(t, source.Dir), treeOf(t, follower.Dir), text)
				before = after
			}
		})
	}
}

var (
	names = []string{
		"a", "b", "a.b", "a b", "ends ", " starts", "tab\there", `quote"`, `back\slash`, "é", "caf\xe9", "new\nline",
		"cr\r", "x 2020-01-01 00:00:00", "a b b", "-", "#", "\x7f\u009b",
	}
	pieces = []string{
		"one\n", "two\n", "\n", "crlf\r\n", "lone\r", "caf\xe9\n", "no end", "trailing \n", "-- a/x\n", "++ b/x\n",
		"@@ -1 +1 @@\n", "\\ No newline at end of file\n", "diff --git a/x b/x\n", "\ufeff", "\x1b[2J\n",
	}
)

// editor changes a folder at random.
type editor struct {
	*rand.Rand
	t   *testing.T
	dir string
	// used has the paths that it has made files at, so that later edits come back to them.
	used []string
}

func pick(e *editor, from []string) string { return from[e.IntN(len(from))] }

func (e *editor) path() string {
	if len(e.used) == 0 || e.IntN(4) == 0 {
		return pick(e, names)
	}
	switch known := pick(e, e.used); e.IntN(6) {
	case 0:
		return known + "/" + pick(e, names)
	case 1:
		top, _, _ := strings.Cut(known, "/")
		return top
	default:
		return known
	}
}

func (e *editor) edit() {
	name := e.path()
	path := filepath.Join(e.dir, name)
	old := e.clear(name)
	e.used = append(e.used, name)
	switch e.IntN(10) {
	case 0: // The file stays deleted.
	case 1:
		require.NoError(e.t, os.Symlink("to "+pick(e, names), path))
	case 2:
		outside := filepath.Join(e.dir, "..", fmt.Sprint(pick(e, []string{"a", "z"}), e.IntN(3)))
		require.NoError(e.t, os.WriteFile(outside, []byte(e.changed(old)), 0o644))
		require.NoError(e.t, os.Link(outside, path))
	case 3:
		require.NoError(e.t, os.WriteFile(path, []byte(old), 0o755))
	case 4:
		binary := make([]byte, e.IntN(200))
		for i := range binary {
			binary[i] = byte(e.IntN(256) * e.IntN(2))
		}
		require.NoError(e.t, os.WriteFile(path, binary, 0o644))
	default:
		require.NoError(e.t, os.WriteFile(path, []byte(e.changed(old)), 0o644))
	}
}

// clear makes room for a file, whatever is at or above its path, and returns the content that was there.
func (e *editor) clear(name string) string {
	path := e.dir
	for part := range strings.SplitSeq(name, "/") {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			require.NoError(e.t, os.Remove(path))
		}
		require.NoError(e.t, os.MkdirAll(path, 0o755))
		path = filepath.Join(path, part)
	}
	old, _ := os.ReadFile(path) // What is no file has no content.
	require.NoError(e.t, os.RemoveAll(path))
	return string(old)
}

// changed returns a text with none, a few or very many of its lines replaced.
func (e *editor) changed(text string) string {
	lines := slices.Collect(strings.Lines(text))
	for range []int{0, 1, 3, 10, 400}[e.IntN(5)] {
		at := e.IntN(len(lines) + 1)
		switch e.IntN(3) {
		case 0:
			lines = slices.Delete(lines, at, min(at+1, len(lines)))
		case 1:
			lines = slices.Insert(lines, at, fmt.Sprintln(e.IntN(1000)))
		default:
			lines = slices.Insert(lines, at, pick(e, pieces))
		}
	}
	return strings.Join(lines, "")
}

// treeOf describes the files and links of a folder without the code under test.
func treeOf(t *testing.T, dir string) map[string]string {
	tree := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		name := strings.TrimPrefix(path, dir)
		switch {
		case name == "/.git":
			return fs.SkipDir
		case info.Mode().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			tree[name] = fmt.Sprintf("%v %s", info.Mode()&0o100, content)
		case !info.IsDir():
			tree[name], err = os.Readlink(path)
		}
		return err
	}))
	return tree
}
