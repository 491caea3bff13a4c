package checkpoint_test

import (
	"archive/tar"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
)

const megabyte = 1 << 20

func top(snapshot checkpoint.Snapshot) checkpoint.Layer { return snapshot[len(snapshot)-1] }

// requireComesBack takes a snapshot, and compares the tree with an export and a restore of that.
func (h *history) requireComesBack(t *testing.T) checkpoint.Snapshot {
	t.Helper()
	snapshot := h.take()
	want := look(t, h.Dir)
	copied := filepath.Join(t.TempDir(), "copied")
	h.export(snapshot, ".", copied)
	// A failure of require.Equal would print megabytes.
	require.True(t, maps.Equal(asCopied(want), look(t, copied)), "the export differs")
	h.restore(snapshot)
	require.True(t, maps.Equal(want, look(t, h.Dir)), "the restored tree differs")
	require.Equal(t, snapshot, h.take(), "a tree that was just restored has nothing to add")
	return snapshot
}

func TestMovesAndEditsCostLittleEvenAfterARestore(t *testing.T) {
	large := noise(1, 4*megabyte)
	half := len(large) / 2
	const names, anEdit = 10_000, 600_000
	for name, c := range map[string]struct {
		change func(*history)
		most   int64
	}{
		"a file is moved":   {func(h *history) { h.move("large", "moved") }, names},
		"a folder is moved": {func(h *history) { h.move("dir", "moved") }, names},
		"two files swap": {func(h *history) {
			h.move("large", "swap")
			h.move("dir/0", "large")
			h.move("swap", "dir/0")
		}, names},
		"a file takes its folder's name": {func(h *history) {
			h.move("dir/0", "swap")
			h.remove("dir")
			h.move("swap", "dir")
		}, names},
		"a file gets an earlier name": {func(h *history) {
			require.NoError(t, os.Link(h.path("large"), h.path("another")))
		}, names},
		"a byte changes":     {func(h *history) { h.write("large", large[:half]+"!"+large[half+1:]) }, anEdit},
		"bytes are inserted": {func(h *history) { h.write("large", large[:half]+"new"+large[half:]) }, anEdit},
		"bytes are deleted":  {func(h *history) { h.write("large", large[:half]+large[half+777:]) }, anEdit},
		"a move and an edit": {func(h *history) {
			h.remove("large")
			h.write("moved", "new"+large)
		}, anEdit},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t, t.TempDir())
			h.write("large", large)
			for i := range 20 {
				h.write(fmt.Sprint("dir/", i), noise(-i, 2*names))
			}
			first := h.take()
			require.Equal(t, checkpoint.FormatPlain, first.Format())
			require.NoError(t, os.RemoveAll(h.Cache))
			h.restore(first)

			c.change(h)
			added := top(h.requireComesBack(t))
			require.Less(t, added.Size, c.most)
			require.Equal(t, checkpoint.FormatPieces, added.Format)
		})
	}
}

func TestALayerThatNeedsNoPiecesStaysPlain(t *testing.T) {
	h := newHistory(t, t.TempDir())
	for _, name := range []string{"grown", "rewritten", "removed"} {
		h.write(name, noise(len(name), megabyte))
	}
	h.write("touched", noise(1, 1000))
	h.take()
	h.write("grown", noise(len("grown"), megabyte+100))
	h.write("rewritten", noise(2, megabyte))
	h.remove("removed")
	require.NoError(t, os.Chmod(h.path("touched"), 0o600))
	snapshot := h.requireComesBack(t)
	require.Equal(t, checkpoint.FormatPlain, snapshot.Format())
	require.Less(t, top(snapshot).Size, int64(megabyte+10_000))

	h.Format = checkpoint.FormatPlain
	h.move("grown", "moved")
	require.NoError(t, os.Truncate(h.path("touched"), 2*megabyte))
	snapshot = h.take()
	require.Equal(t, checkpoint.FormatPlain, snapshot.Format())
	require.NoError(t, checkpoint.Inspect(h.stream(snapshot[2:]), 10*megabyte, func(*tar.Header) error { return nil }))
}

func TestFoldingKeepsALargeFileWhereItIs(t *testing.T) {
	h := newHistory(t, t.TempDir())
	content := noise(1, 4*megabyte)
	h.write("0", content)
	h.take()
	for i := range 2 * checkpoint.MaxLayers {
		h.move(fmt.Sprint(i), fmt.Sprint(i+1))
		if i == 3 {
			h.write("4", "edited"+content)
		}
		require.Less(t, top(h.take()).Size, int64(megabyte), "move %d", i)
	}
	h.requireComesBack(t)
}

func TestOnlyDeletedContentCountsAsDead(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("0", strings.Repeat("text", 10*megabyte))
	first := h.take()
	for i := range 4 {
		h.move(fmt.Sprint(i), fmt.Sprint(i+1))
		h.take()
	}
	h.write("small", "one")
	require.Equal(t, first[0], h.take()[0], "160 MiB were moved, and none deleted")

	h.write("4", strings.Repeat("text", 20*megabyte))
	h.take()
	h.remove("4")
	h.take()
	h.write("small", "two")
	require.Len(t, h.take(), 1)
}

func diskUsage(t *testing.T, path string) int64 {
	var stat syscall.Stat_t
	require.NoError(t, syscall.Stat(path, &stat))
	return stat.Blocks * 512
}

func TestAHoleIsNotReadAndComesBackAsOne(t *testing.T) {
	const size = 5 << 30
	h := newHistory(t, t.TempDir())
	h.write("sparse", "start")
	h.take()
	h.writeAt("sparse", size/2, "middle")
	require.NoError(t, os.Truncate(h.path("sparse"), size))
	blocks := 0
	h.Progress = func() error {
		blocks++
		return nil
	}
	require.Less(t, top(h.take()).Size, int64(1000))
	h.move("sparse", "moved")
	snapshot := h.take()
	h.restore(snapshot)
	require.Equal(t, snapshot, h.take())
	require.Less(t, blocks, 500, "reading the holes once would take 20,000")

	require.Less(t, diskUsage(t, h.path("moved")), int64(megabyte))
	restored, err := os.Open(h.path("moved"))
	require.NoError(t, err)
	defer restored.Close()
	for offset, want := range map[int64]string{0: "start\x00", size/2 - 1: "\x00middle"} {
		got, err := io.ReadAll(io.NewSectionReader(restored, offset, int64(len(want))))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	end, err := restored.Seek(0, io.SeekEnd)
	require.NoError(t, err)
	require.EqualValues(t, size, end)
}

func TestACopyOfASparseFileIsSparse(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.writeAt("sparse", 4*megabyte, "middle")
	require.NoError(t, os.Truncate(h.path("sparse"), 8*megabyte))
	copied := filepath.Join(t.TempDir(), "copied")
	h.export(h.requireComesBack(t), "sparse", copied)
	require.Less(t, diskUsage(t, copied), int64(megabyte))
}

func TestAFileInPiecesThatChangesAfterThePlanIsPutRightByTheNextSnapshot(t *testing.T) {
	checkpoint.UseTinyChunks(t)
	old := noise(1, 4000)
	planned := noise(2, 500) + old
	for name, change := range map[string]func(*history){
		"its new part changes": func(h *history) { h.writeAt("file", 100, "torn") },
		"its old part changes": func(h *history) { h.writeAt("file", 3000, "torn") },
		"it shrinks":           func(h *history) { h.write("file", "short") },
		"it grows":             func(h *history) { h.write("file", planned+"more") },
		"it vanishes":          func(h *history) { h.remove("file") },
		"it is replaced":       func(h *history) { h.move("other", "file") },
	} {
		for _, changesBack := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", changesBack), func(t *testing.T) {
				h := newHistory(t, t.TempDir())
				h.write("file", old)
				h.write("other", noise(3, 4500))
				h.take()
				h.write("file", planned)
				require.Equal(t, checkpoint.FormatPieces, h.takeWhile(func() { change(h) }).Format())
				if changesBack {
					h.write("file", planned)
				}
				h.requireComesBack(t)
			})
		}
	}
}

func TestAFileThatWasMovedOutOfWhatIsNowSkippedIsRestored(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("build/out", noise(1, 1000))
	h.take()
	h.write("build/out", noise(1, 1500))
	h.take()
	h.move("build/out", "kept")
	snapshot := h.take()

	h.Skip = func(name string, _ bool) bool { return name == "build" }
	h.write("build/out", noise(2, 1500))
	h.restore(snapshot)
	require.Equal(t, map[string]string{"build/out": noise(2, 1500), "kept": noise(1, 1500)}, contents(t, h.Dir))
}

func TestWhatWasMovedOutOfAMissingInstallIsLeftOut(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("deps/lib", noise(1, 1000))
	h.write("deps/linked", "installed")
	h.asInstall()
	h.write("replaced", noise(2, 1000))
	h.write("mine", noise(3, 1000))
	require.NoError(t, os.Link(h.path("deps/linked"), h.path("link")))
	h.take()
	h.move("deps/lib", "replaced")
	h.move("mine", "moved")
	h.take()
	h.write("replaced", noise(1, 1200))
	require.NoError(t, os.Link(h.path("replaced"), h.path("second")))
	own := h.take().WithoutInstall()

	require.NoError(t, h.RestoreWithoutInstall(own, h.stream(own)))
	want := map[string]string{"deps/linked": "installed", "link": "installed", "moved": noise(3, 1000)}
	require.Equal(t, want, contents(t, h.Dir))
}

func TestAReaderOpensEachLayerOnceMoreAtMost(t *testing.T) {
	checkpoint.UseTinyChunks(t)
	h := newHistory(t, t.TempDir())
	content := noise(1, 2000)
	for i := range checkpoint.MaxLayers {
		content = content[:1000] + noise(-i, 50) + content[1000:]
		h.write("file", content)
		h.take()
	}
	require.Len(t, h.base, checkpoint.MaxLayers)
	h.export(h.base, "file", h.path("copy"))
	require.Equal(t, content, contents(t, h.Dir)["copy"])
	require.Equal(t, checkpoint.MaxLayers, h.reopened)
}
