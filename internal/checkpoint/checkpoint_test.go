package checkpoint_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
)

func TestAnEditThatKeepsSizeAndTimeIsNotMissed(t *testing.T) {
	for name, trusted := range map[string]bool{
		"right after a checkpoint":       false,
		"once the file's hash is cached": true,
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t, t.TempDir())
			edit := func(content string) {
				h.write("file", content)
				require.NoError(t, os.Chtimes(h.path("file"), time.Time{}, time.Unix(1000, 0)))
			}
			edit("before")
			testenv.Eventually(t, "the hash is cached", func() bool {
				h.take()
				_, err := os.Stat(filepath.Join(h.Cache, "sightings"))
				return err == nil || !trusted
			})
			edit("after!")
			h.restore(h.take())
			require.Equal(t, map[string]string{"file": "after!"}, contents(t, h.Dir))
		})
	}
}

func TestAFolderThatWasRemovedAndMadeAgainIsRestored(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("build/out", "first")
	h.take()
	h.remove("build")
	h.take()
	h.write("build/out", "second")
	h.restore(h.take())
	require.Equal(t, map[string]string{"build/out": "second"}, contents(t, h.Dir))
}

func TestAChangeAfterTheScanFailsNothingAndTheNextSnapshotIsExact(t *testing.T) {
	for name, change := range map[string]func(*history){
		"a file vanishes":          func(h *history) { h.remove("dir/file") },
		"its folder vanishes":      func(h *history) { h.remove("dir") },
		"a file shrinks":           func(h *history) { h.write("dir/file", "") },
		"a file grows":             func(h *history) { h.write("dir/file", "content and more") },
		"a file becomes a folder":  func(h *history) { h.remove("dir/file"); h.write("dir/file/inner", "x") },
		"a folder becomes a file":  func(h *history) { h.remove("dir"); h.write("dir", "x") },
		"a file becomes a link":    func(h *history) { h.symlink("dir/file", "../one") },
		"the first of names goes":  func(h *history) { h.remove("one") },
		"the second of names goes": func(h *history) { h.remove("two") },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t, t.TempDir())
			h.write("dir/file", "content")
			h.write("one", "shared")
			require.NoError(t, os.Link(h.path("one"), h.path("two")))
			torn := h.takeWhile(func() { change(h) })
			want, next := look(t, h.Dir), h.take()

			h.restore(torn)
			require.Equal(t, "shared", contents(t, h.Dir)["two"])
			h.restore(next)
			require.Equal(t, want, look(t, h.Dir))
		})
	}
}

func TestAFileThatShrinksInTheMiddleOfItsReadingFailsNothing(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("file", "a long content")
	h.Filter = func(r io.Reader) io.Reader { // it is called once the size has been taken
		require.NoError(t, os.Truncate(h.path("file"), 6))
		return r
	}
	torn := h.take()
	h.Filter = nil
	next := h.take()

	h.restore(torn)
	require.Equal(t, "a long"+strings.Repeat("\x00", 8), contents(t, h.Dir)["file"])
	h.restore(next)
	require.Equal(t, "a long", contents(t, h.Dir)["file"])
}

func TestSocketsPipesAndDevicesArePassedOver(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("file", "kept")
	require.NoError(t, unix.Mkfifo(h.path("pipe"), 0o600))
	_ = unix.Mknod(h.path("socket"), unix.S_IFSOCK|0o600, 0) // only Linux allows this
	_ = unix.Mknod(h.path("device"), unix.S_IFCHR|0o600, 0)  // and this only to root
	h.restore(h.take())
	require.Equal(t, map[string]string{"file": "kept"}, contents(t, h.Dir))
}

func TestWhatIsSkippedIsNeitherStoredNorRemovedByARestore(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.Skip = func(name string, _ bool) bool { return filepath.Base(name) == ".cache" }
	h.write("app/.cache/big", "old")
	h.write("app/main.go", "code")
	snapshot := h.take()
	h.write("app/.cache/big", "new")
	h.write("app/later.go", "later")

	h.restore(snapshot)
	require.Equal(t, map[string]string{"app/.cache/big": "new", "app/main.go": "code"}, contents(t, h.Dir))
	require.ErrorIs(t, checkpoint.Export(io.Discard, h.open, snapshot, "app/.cache/big"), fs.ErrNotExist)
}

func TestWhatIsSkippedStaysInAFolderThatALayerDeletes(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.Skip = func(name string, _ bool) bool { return filepath.Base(name) == ".cache" }
	h.write("app/main.go", "code")
	h.take()
	h.remove("app")
	snapshot := h.take()
	h.write("app/.cache/big", "new")

	h.restore(snapshot)
	require.Equal(t, map[string]string{"app/.cache/big": "new"}, contents(t, h.Dir))
}

func TestNoLinksLeavesOutEveryOtherNameForAFile(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.NoLinks = true
	h.write("auth.json", "token")
	h.write("session", "kept")
	require.NoError(t, os.Link(h.path("auth.json"), h.path("hard")))
	require.NoError(t, os.Symlink("auth.json", h.path("soft")))
	h.restore(h.take())
	require.Equal(t, map[string]string{"session": "kept"}, contents(t, h.Dir))
}

func TestATreeWithNoCacheTouchesNothingInTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("mine.index", []byte("kept"), 0o600))
	h := newHistory(t, t.TempDir())
	h.Cache = ""
	h.write("file", "content")
	h.restore(h.take())
	require.Equal(t, map[string]string{"mine.index": "kept"}, contents(t, "."))
}

func TestLimitsHoldToTheByteAndTheFile(t *testing.T) {
	for _, c := range []struct {
		bytes, files int64
		refusal      string
	}{
		{bytes: 100},
		{bytes: 99, refusal: "over the limit of 99B"},
		{files: 3},
		{files: 2, refusal: "limit of 2 files"},
	} {
		h := newHistory(t, t.TempDir())
		h.write("a/one", noise(1, 60))
		h.write("b/two", noise(2, 40))
		h.write("empty", "")
		h.MaxBytes, h.MaxFiles = c.bytes, c.files
		plan, err := h.Plan(nil)
		if c.refusal != "" {
			require.ErrorContains(t, err, c.refusal)
			continue
		}
		require.NoError(t, err)
		require.NoError(t, plan.Close())
	}
}

func TestADamagedLayerIsNotRestoredInSilence(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("file", noise(1, 4096))
	snapshot := h.take()
	whole := h.layers[snapshot[0].ID]
	flipped := bytes.Clone(whole)
	flipped[len(whole)/2] ^= 1
	damaged := map[string][]byte{"a bit flipped": flipped, "cut short": whole[:len(whole)-1], "empty": nil}
	for name, layer := range damaged {
		require.Error(t, h.Restore(snapshot, bytes.NewReader(layer)), name)
	}
}

func TestAFileThatGrowsIsStoredInProportionToItsLength(t *testing.T) {
	const snapshots, piece = 500, 2000
	h := newHistory(t, t.TempDir())
	var content strings.Builder
	for i := range snapshots {
		content.WriteString(noise(i, piece))
		h.write("session.jsonl", content.String())
		require.LessOrEqual(t, len(h.take()), checkpoint.MaxLayers)
	}
	stored := 0
	for _, layer := range h.layers {
		stored += len(layer)
	}
	require.Less(t, stored, 6*content.Len(), "a whole copy each time would take 250 times the length")
	h.restore(h.base)
	require.True(t, content.String() == contents(t, h.Dir)["session.jsonl"], "the file differs")
}

func TestTenSmallEditsInALargeTreeAddUnderAMegabyte(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 450 MB")
	}
	const files, size = 40_000, 11_250
	h := newHistory(t, t.TempDir())
	name := func(i int) string { return fmt.Sprintf("pkg%d/dir%d/file%d.js", i/1000, i/20, i) }
	for i := range files {
		h.write(name(i), noise(i, size))
	}
	plan, err := h.Plan(nil)
	require.NoError(t, err)
	require.NoError(t, plan.Write(io.Discard, "whole"))
	require.NoError(t, plan.Close())
	h.base = checkpoint.Snapshot{{ID: "whole"}}
	require.Len(t, h.take(), 1, "no change adds no layer")

	for i := range 10 {
		h.write(name(i*files/10), noise(-1-i, size))
	}
	snapshot := h.take()
	require.Len(t, snapshot, 2)
	require.Greater(t, snapshot[1].Size, int64(10*size))
	require.Less(t, snapshot[1].Size, int64(1_000_000))
}
