package checkpoint_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv/property"
)

// Names are few, so that they collide. Some sort before "." and some between "a" and "a/".
var names = rapid.SampledFrom([]string{
	"a", "b", "a-b", "a.b", "!", " x\n", "é", "\xff\xfe", `back\slash`, "..a", strings.Repeat("long", 40),
})

// editor changes a tree at random. A change that the system refuses is one more that changes nothing.
type editor struct {
	*history
	t *rapid.T
}

func (e editor) pick(wanted func(fs.FileMode) bool) string {
	nodes := look(e.t, e.Dir)
	maps.DeleteFunc(nodes, func(name string, n node) bool { return name == "." || !wanted(n.Mode) })
	if len(nodes) == 0 {
		return "a"
	}
	return rapid.SampledFrom(slices.Sorted(maps.Keys(nodes))).Draw(e.t, "path")
}

func (e editor) existing() string { return e.path(e.pick(func(fs.FileMode) bool { return true })) }

// file never returns a link, which could lead out of the tree.
func (e editor) file() string {
	name := e.path(e.pick(fs.FileMode.IsRegular))
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		e.t.Skip("there is no file")
	}
	return name
}

// vacant returns a path whose earlier holder, of any type, has been removed.
func (e editor) vacant() string {
	name := names.Draw(e.t, "name")
	if parent := e.pick(fs.FileMode.IsDir); rapid.Bool().Draw(e.t, "nested") && look(e.t, e.Dir)[parent].Mode.IsDir() {
		name = path.Join(parent, name)
	}
	e.remove(name)
	return e.path(name)
}

// text is too short to be a source, or long enough to be one, or large as [checkpoint.UseTinyChunks] has it. There are
// few different ones, so that files share content.
func (e editor) text() []byte {
	size := rapid.SampledFrom([]int{700, 200, 3, 0, 1500}).Draw(e.t, "length")
	return []byte(noise(rapid.IntRange(0, 3).Draw(e.t, "text"), size))
}

// splice replaces a part of a file.
func (e editor) splice(insert []byte) {
	name := e.file()
	content, _ := os.ReadFile(name)
	from := rapid.IntRange(0, len(content)).Draw(e.t, "from")
	to := min(from+rapid.IntRange(0, 50).Draw(e.t, "removed"), len(content))
	_ = os.WriteFile(name, slices.Replace(content, from, to, insert...), 0o644)
}

func (e editor) swap() {
	first, second, spare := e.existing(), e.existing(), e.path("spare")
	_ = os.Rename(first, spare)
	_ = os.Rename(second, first)
	_ = os.Rename(spare, second)
}

func (e editor) edits() map[string]func() {
	return map[string]func(){
		"create": func() { _ = os.WriteFile(e.vacant(), e.text(), 0o644) },
		"mkdir":  func() { _ = os.Mkdir(e.vacant(), 0o755) },
		"symlink": func() {
			_ = os.Symlink(rapid.SampledFrom([]string{"a", "../b", "/nowhere", "\xff"}).Draw(e.t, "target"), e.vacant())
		},
		"link":     func() { _ = os.Link(e.file(), e.vacant()) },
		"rename":   func() { _ = os.Rename(e.existing(), e.vacant()) },
		"remove":   func() { _ = os.RemoveAll(e.existing()) },
		"rewrite":  func() { _ = os.WriteFile(e.file(), e.text(), 0o644) },
		"truncate": func() { _ = os.Truncate(e.file(), rapid.Int64Range(0, 30).Draw(e.t, "size")) },
		"splice":   func() { e.splice(e.text()) },
		"zeros":    func() { e.splice(make([]byte, rapid.IntRange(1, 100).Draw(e.t, "zeros"))) },
		"hole":     func() { _ = os.Truncate(e.file(), rapid.Int64Range(5000, 13000).Draw(e.t, "size")) },
		"swap":     e.swap,
		"append": func() {
			name := e.file()
			content, _ := os.ReadFile(name)
			_ = os.WriteFile(name, append(content, e.text()...), 0o644)
		},
		"chmod file":   func() { _ = unix.Chmod(e.file(), 0o400|rapid.Uint32Range(0, 0o7777).Draw(e.t, "mode")) },
		"chmod folder": func() { _ = unix.Chmod(e.folder(), 0o700|rapid.Uint32Range(0, 0o7777).Draw(e.t, "mode")) },
		"chown":        func() { _ = os.Lchown(e.existing(), rapid.IntRange(0, 2000).Draw(e.t, "user"), 7) },
		"touch": func() {
			at := unix.NsecToTimespec(rapid.Int64Range(-1e17, 2e18).Draw(e.t, "time"))
			_ = unix.UtimesNanoAt(unix.AT_FDCWD, e.existing(), []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
		},
	}
}

func (e editor) folder() string {
	if name := e.pick(fs.FileMode.IsDir); look(e.t, e.Dir)[name].Mode.IsDir() {
		return e.path(name)
	}
	return e.Dir
}

// asCopied is a tree as Extract leaves it: the user's own, and with no set-id or sticky bits.
func asCopied(nodes map[string]node) map[string]node {
	copied := map[string]node{}
	for name, n := range nodes {
		n.Owner, n.Mode = me, n.Mode&(fs.ModeType|fs.ModePerm)
		copied[name] = n
	}
	return copied
}

// taken is a snapshot, and the tree that it was taken of.
type taken struct {
	snapshot checkpoint.Snapshot
	tree     map[string]node
}

// editAtRandom changes the tree, takes snapshots and restores earlier ones. Its last snapshot is the tree at the end.
func (h *history) editAtRandom(t *rapid.T) []taken {
	var all []taken
	take := func() {
		all = append(all, taken{h.take(), look(t, h.Dir)})
		require.LessOrEqual(t, len(h.base), checkpoint.MaxLayers)
	}
	take()
	actions := map[string]func(*rapid.T){
		"restore":        func(t *rapid.T) { h.requireRestores(all[rapid.IntRange(0, len(all)-1).Draw(t, "snapshot")]) },
		"lose the cache": func(t *rapid.T) { require.NoError(t, os.RemoveAll(h.Cache)) },
	}
	for name := range (editor{}).edits() {
		actions[name] = func(t *rapid.T) {
			editor{h, t}.edits()[name]()
			if rapid.IntRange(0, 2).Draw(t, "checkpoint") < 2 {
				take()
			}
		}
	}
	t.Repeat(actions)
	take()
	return all
}

func (h *history) requireRestores(was taken) {
	h.restore(was.snapshot)
	require.Equal(h.t, was.tree, look(h.t, h.Dir))
	require.Equal(h.t, was.snapshot, h.take(), "a tree that was just restored has nothing to add")
}

// requireExports compares the tree, which must be at the snapshot, with copies of it and of one path in a folder.
func (h *history) requireExports(t *rapid.T, was taken, dir string) {
	copied := filepath.Join(dir, "copied")
	anyPath := rapid.SampledFrom(slices.Sorted(maps.Keys(was.tree))).Draw(t, "source")
	for _, source := range []string{".", anyPath} {
		h.export(was.snapshot, source, copied)
		require.Equal(t, asCopied(look(t, h.path(source))), look(t, copied))
		require.NoError(t, os.RemoveAll(copied))
	}
}

func TestEverySnapshotComesBackAsTheTreeWas(t *testing.T) {
	checkpoint.UseTinyChunks(t)
	scratch := t.TempDir()
	reopened := 0
	property.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(scratch, "")
		require.NoError(t, err)
		defer os.RemoveAll(dir)
		h := newHistory(t, dir)
		h.write("a", noise(0, 1500))
		h.write("b/a", noise(1, 200))
		all := h.editAtRandom(t)
		for _, was := range []taken{all[len(all)-1], all[len(all)/2]} {
			h.requireRestores(was)
			h.requireExports(t, was, dir)
		}
		reopened += h.reopened
	})
	require.NotZero(t, reopened, "no run had a file with a source")
}
