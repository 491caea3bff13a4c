package checkpoint_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/dev/testenv/property"
)

func needOverlays(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Lack(t, "root, to mount an overlay")
	}
}

// asInstall stores the tree as an install's layer, and makes that the base.
func (h *history) asInstall() checkpoint.Snapshot {
	h.SplitHardLinks = true
	h.Format = checkpoint.FormatPlain
	h.base = nil
	h.take()
	h.Format = checkpoint.NewestFormat
	h.SplitHardLinks = false
	h.base[0].Install = "install"
	return h.base
}

// mountOn makes the tree a new overlay on an install, in a folder, and returns what unmounts it.
func (h *history) mountOn(install checkpoint.Snapshot, dir string) (unmount func()) {
	overlay := &checkpoint.Overlay{LayerID: install[0].ID, Lower: dir + "/lower", Upper: dir + "/upper"}
	merged, work := dir+"/merged", dir+"/work"
	for _, folder := range []string{overlay.Lower, overlay.Upper, merged, work} {
		require.NoError(h.t, os.MkdirAll(folder, 0o755))
	}
	require.NoError(h.t, checkpoint.Tree{Dir: overlay.Lower}.Restore(install, h.stream(install)))
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,redirect_dir=on", overlay.Lower, overlay.Upper, work)
	require.NoError(h.t, unix.Mount("overlay", merged, "overlay", 0, options))
	h.Tree = checkpoint.Tree{Dir: merged, Cache: dir + "/cache", Overlay: overlay, Format: checkpoint.NewestFormat}
	h.restore(install)
	return func() { require.NoError(h.t, unix.Unmount(merged, unix.MNT_DETACH)) }
}

func TestEverySnapshotOfAnOverlayComesBackAsTheTreeWas(t *testing.T) {
	needOverlays(t)
	checkpoint.UseTinyChunks(t)
	scratch := t.TempDir()
	reopened := 0
	property.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(scratch, "")
		require.NoError(t, err)
		defer os.RemoveAll(dir)
		h := newHistory(t, dir)
		for i, name := range []string{"a/a/a", "a/a/b", "a/b/a", "a-b", "b/a/a", "b/b"} {
			h.write(name, noise(i, 150*i))
		}
		h.symlink("a.b", "b")
		install := h.asInstall()
		defer h.mountOn(install, filepath.Join(dir, "first"))()

		all := h.editAtRandom(t)
		last := all[len(all)-1]
		require.Equal(t, install[0], last.snapshot[0])

		plain := *h
		plain.Tree = checkpoint.Tree{Dir: filepath.Join(dir, "tree"), Cache: filepath.Join(dir, "cache")}
		plain.requireRestores(last)
		plain.requireExports(t, last, dir)
		defer h.mountOn(install, filepath.Join(dir, "second"))()
		h.requireRestores(last)
		reopened += plain.reopened

		own := last.snapshot.WithoutInstall()
		require.NoError(t, plain.RestoreWithoutInstall(own, plain.stream(own)))
		for name, content := range contents(t, plain.Dir) {
			require.Equal(t, last.tree[name].Content, content, "%q without the install", name)
		}
	})
	require.NotZero(t, reopened, "no run had a file with a source")
}

func TestAFolderThatIsMovedOutOfAnInstallCostsItsNames(t *testing.T) {
	needOverlays(t)
	h := newHistory(t, t.TempDir())
	h.write("deps/large", noise(1, 2*megabyte))
	for i := range 20 {
		h.write(fmt.Sprint("deps/", i), noise(-i, 10_000))
	}
	defer h.mountOn(h.asInstall(), t.TempDir())()
	h.move("deps", "moved")
	require.Less(t, top(h.requireComesBack(t)).Size, int64(5000))
}

func TestACheckpointOfAnOverlayLooksOnlyAtWhatWasTouched(t *testing.T) {
	needOverlays(t)
	h := newHistory(t, t.TempDir())
	for i := range 1000 {
		h.write(fmt.Sprintf("project/deps/%d/%d", i%10, i), "installed")
	}
	defer h.mountOn(h.asInstall(), t.TempDir())()
	h.write("project/mine", "mine")
	h.write("project/deps/0/0", "patched")

	looks := 0
	h.Progress = func() error {
		looks++
		return nil
	}
	snapshot := h.take()
	h.restore(snapshot)
	require.Less(t, looks, 200)
	require.Len(t, contents(t, h.Dir), 1001)
}

func TestWhatIsExcludedComesBackAsItWasInstalled(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("deps/lib", "installed")
	h.asInstall()
	h.Skip = func(path string, _ bool) bool { return path == "deps" }
	h.write("deps/lib", "patched")
	h.write("mine", "mine")
	snapshot := h.take()

	h.Skip = nil
	h.restore(snapshot)
	require.Equal(t, map[string]string{"deps/lib": "installed", "mine": "mine"}, contents(t, h.Dir))
}

func TestTheLayersAboveAnInstallAreRestoredWithoutIt(t *testing.T) {
	h := newHistory(t, t.TempDir())
	for _, name := range []string{"deps/deep/grown", "deps/deep/same", "deps/gone/file", "replaced/file"} {
		h.write(name, "installed")
	}
	h.asInstall()
	h.write("deps/deep/grown", "installed, and more")
	h.remove("deps/gone")
	h.remove("replaced")
	h.write("replaced", "a file")
	own := h.take().WithoutInstall()

	require.NoError(t, h.RestoreWithoutInstall(own, h.stream(own)))
	require.Equal(t, map[string]string{"deps/deep/grown": "installed, and more", "replaced": "a file"}, contents(t, h.Dir))
}

func TestWhatChangedSinceABaselineAppliesToALikeTree(t *testing.T) {
	h := newHistory(t, t.TempDir())
	for _, name := range []string{"etc/kept", "etc/edited", "var/gone/file", "usr/lib/kept"} {
		h.write(name, name)
	}
	before := h.take()
	baseline, err := h.Baseline()
	require.NoError(t, err)
	h.write("etc/edited", "anew")
	h.write("usr/local/tool", "tool")
	require.NoError(t, os.Link(h.path("usr/local/tool"), h.path("usr/local/twin")))
	h.remove("var/gone")
	want := look(t, h.Dir)

	plan, err := h.PlanSince(baseline)
	require.NoError(t, err)
	defer plan.Close()
	var layer bytes.Buffer
	require.NoError(t, plan.Write(&layer, "since"))
	require.NoError(t, checkpoint.Inspect(bytes.NewReader(layer.Bytes()), 1<<20, func(header *tar.Header) error {
		require.NotContains(t, header.Name, "kept")
		return nil
	}))

	h.restore(before)
	require.NoError(t, h.Apply(checkpoint.Snapshot{{ID: "since", Size: int64(layer.Len())}}, &layer))
	require.Equal(t, want, look(t, h.Dir))
}

func TestAnOutlineHasOnlyTheChosenFiles(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("venv/.gitignore", "*")
	h.write("venv/lib", "code")
	seen := map[string]string{}
	inspect := func(header *tar.Header, content io.Reader) error {
		text, err := io.ReadAll(content)
		seen[header.Name] = string(text)
		return err
	}
	isIgnoreFile := func(header *tar.Header) bool { return filepath.Base(header.Name) == ".gitignore" }

	var outline bytes.Buffer
	require.NoError(t, checkpoint.WriteOutline(&outline, h.stream(h.take()), isIgnoreFile, inspect))
	require.Equal(t, map[string]string{".": "", "venv": "", "venv/.gitignore": "*", "venv/lib": "code"}, seen)
	clear(seen)
	require.NoError(t, checkpoint.WriteOutline(io.Discard, &outline, isIgnoreFile, inspect))
	require.Equal(t, map[string]string{"venv/.gitignore": "*"}, seen)
}
